//! What the server answers. No address names a file: each is parsed into a page, a figure or an action.

use super::guard::Token;
use crate::dashboard::{
    actions::{Action, Reply},
    assets, layout,
    pages::{self, ProfileFile},
    site::Site,
    view::{Addressed, RenderTarget, View},
};
use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Path, RawQuery, Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, header},
    middleware::{self, Next},
    response::{Html, IntoResponse, Response},
    routing::{get, post},
};
use kernelgate_core::base::{Digest, Error, files, units::Bytes};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use std::sync::Arc;

const LARGEST_BODY: usize = 64 << 10;
const LARGEST_FILE: Bytes = Bytes(1 << 30);
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types page";
/// A figure opened by itself is a document. It may style itself and hold its fonts, and nothing more.
const FIGURE_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; font-src data:; img-src data:; sandbox";
const ALWAYS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    // With `no-referrer`, some browsers send the page's own requests with the origin `null`.
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// The site, as axum hands it to a handler.
type Shared = State<Arc<Site>>;

pub fn router(site: Site, token: Token) -> Router {
    let layout = layout::served(&site, token.text()).markup().to_owned();
    Router::new()
        .route("/", get(Html(layout)))
        .route("/style.css", get(([(header::CONTENT_TYPE, "text/css; charset=utf-8")], assets::style())))
        .route("/scripts/{token}/{name}", get(script))
        .route("/page/{name}", get(page))
        .route("/figure/{name}", get(figure))
        .route("/file/profile", get(file))
        .route("/action", post(action))
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .layer(middleware::from_fn_with_state(token, guard))
        .with_state(Arc::new(site))
}

async fn guard(State(token): State<Token>, request: Request, next: Next) -> Response {
    let mut response = match token.admit(request.method(), request.uri(), request.headers()) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in ALWAYS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

async fn script(Path((_, name)): Path<(String, String)>) -> Response {
    let found = assets::script(&name).map(|text| ([(header::CONTENT_TYPE, "text/javascript; charset=utf-8")], text));
    found.ok_or(StatusCode::NOT_FOUND).into_response()
}

/// A page that the browser already shows is not sent again.
async fn page(State(site): Shared, Path(name): Path<String>, RawQuery(query): RawQuery, asked: HeaderMap) -> Response {
    off_thread(move || {
        let page = pages::render(View { site: &site, target: RenderTarget::Served }, &name, &query.unwrap_or_default());
        let page = page.unwrap_or_else(pages::failure);
        let tag = format!("\"{}\"", Digest::of(page.markup().as_bytes()));
        match asked.get(header::IF_NONE_MATCH).is_some_and(|shown| *shown == tag) {
            true => StatusCode::NOT_MODIFIED.into_response(),
            false => ([(header::ETAG, tag)], Html(page.markup().to_owned())).into_response(),
        }
    })
    .await
}

async fn figure(State(site): Shared, Path(name): Path<String>, RawQuery(query): RawQuery) -> Response {
    off_thread(move || {
        let headers = [(header::CONTENT_TYPE, "image/svg+xml"), (header::CONTENT_SECURITY_POLICY, FIGURE_POLICY)];
        let svg = pages::draw(&site, &name, &query.unwrap_or_default());
        svg.map(|svg| (headers, svg)).map_err(|error| (StatusCode::NOT_FOUND, error.to_string())).into_response()
    })
    .await
}

/// Always as a download, so that no file is ever a page of this origin.
async fn file(State(site): Shared, RawQuery(query): RawQuery) -> Response {
    let read = move || {
        let path = ProfileFile::from_query(&query.unwrap_or_default())?.path(&site)?;
        let name =
            utf8_percent_encode(&path.file_name().unwrap_or_default().to_string_lossy(), NON_ALPHANUMERIC).to_string();
        let kind = (header::CONTENT_TYPE, "application/octet-stream".to_owned());
        let headers = [kind, (header::CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{name}"))];
        Ok((headers, files::read(&path, LARGEST_FILE)?.unwrap_or_default()))
    };
    off_thread(|| read().map_err(|error: Error| (StatusCode::NOT_FOUND, error.to_string())).into_response()).await
}

async fn action(State(site): Shared, Json(action): Json<Action>) -> Response {
    off_thread(move || Json(action.perform(&site).unwrap_or_else(Reply::refusal)).into_response()).await
}

async fn off_thread(work: impl FnOnce() -> Response + Send + 'static) -> Response {
    let failed = (StatusCode::INTERNAL_SERVER_ERROR, "the server failed; its terminal says why\n");
    tokio::task::spawn_blocking(work).await.map_err(|_| failed).into_response()
}
