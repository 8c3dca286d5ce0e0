// Lets the harness call a C++ function that it knows only by name. It is C++11, since the user's flags choose the standard.
#include <cstdio>
#include <exception>
#include <type_traits>

struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;

namespace kernelgate {

// A function's parameters, where its name stands for one function.
template <class... P> struct Parameters {};
// Otherwise the types of the arguments choose among its overloads, or are deduced from.
struct Overloaded {};

template <class R, class... P> Parameters<P...> parameters_of(int, R (*)(P...));

// The bytes of a Rust `Struct`.
template <size_t N> struct Struct {
    template <class T, class = typename std::enable_if<std::is_class<T>::value && sizeof(T) == N>::type,
              class = typename std::enable_if<std::is_trivially_destructible<T>::value>::type>
    operator T&() {
        return *reinterpret_cast<T*>(this);
    }
};

// `T`, in a way that depends on `Delay`. An expression is then checked only if its template is used.
template <class Delay, class T> struct Delayed { typedef T type; };

template <class T> typename std::remove_reference<T>::type& argument(void* bytes) {
    return *static_cast<typename std::remove_reference<T>::type*>(bytes);
}

// `function(…), Status()` keeps a `cudaError_t` or a `CUresult`, which share their numbers, and drops any other result.
struct Status { cudaError_t error; };
template <class T> Status operator,(const T&, Status none) { return none; }
inline Status operator,(cudaError_t error, Status) { return Status{error}; }
#ifdef __cuda_cuda_h__
inline Status operator,(CUresult error, Status) { return Status{static_cast<cudaError_t>(error)}; }
#endif
// The result of a call with the wrong number of arguments, which is never made.
struct Uncallable : Status {};

// Is told of one parameter: a letter for its kind, its size, and text that ends in "T = its type]".
typedef void (*Visitor)(void* context, char kind, size_t size, const char* name);

template <class T> void visit(Visitor visitor, void* context) {
    typedef typename std::decay<T>::type Value;
    const char kind = std::is_pointer<Value>::value                                  ? 'p'
                      : std::is_floating_point<Value>::value                         ? 'f'
                      : std::is_integral<Value>::value || std::is_enum<Value>::value ? 'i'
                      : std::is_trivially_destructible<Value>::value                 ? 's'
                                                                                     : 'o';
    visitor(context, kind, sizeof(Value), __PRETTY_FUNCTION__);
}

template <class... P> bool visit_all(Parameters<P...>, Visitor visitor, void* context) {
    const int in_order[] = {0, (visit<P>(visitor, context), 0)...};
    return in_order[0] == 0;
}
inline bool visit_all(Overloaded, Visitor, void*) { return false; }

// Null if the call succeeds, and otherwise what it did.
template <class Call> const char* outcome(Call call) {
    static char text[1024];
#ifdef __cpp_exceptions
    try {
#endif
        const cudaError_t error = call().error;
        if (error == cudaSuccess) return nullptr;
        snprintf(text, sizeof text, "it returned %s", cudaGetErrorName(error));
#ifdef __cpp_exceptions
    } catch (const std::exception& exception) {
        snprintf(text, sizeof text, "it threw an exception: %s", exception.what());
    } catch (...) {
        return "it threw an exception";
    }
#endif
    return text;
}

}  // namespace kernelgate
