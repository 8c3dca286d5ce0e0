-- The columns of nsys's export that are read, with made-up times.
-- Process 1 has two steps of 100 µs. Process 2 runs beside it, and numbers its calls alike.
CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
INSERT INTO StringIds VALUES
    (1, 'cuLaunchKernel'), (2, 'cudaMemcpyAsync_v3020'), (3, 'void scale<float>(float *, int)'), (4, 'evict'),
    (5, 'stranger(int)'), (6, 'solve');

CREATE TABLE NVTX_EVENTS (start INTEGER, end INTEGER, text TEXT, textId INTEGER, globalTid INTEGER);
INSERT INTO NVTX_EVENTS VALUES
    (0, NULL, 'kernelgate step', NULL, (1 << 24) + 7),
    (100000, 200000, 'kernelgate step', NULL, (1 << 24) + 7),
    (300000, 400000, 'kernelgate step', NULL, (1 << 24) + 7),
    (305000, 315000, NULL, 6, (1 << 24) + 7);

CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (
    start INTEGER, end INTEGER, globalTid INTEGER, correlationId INTEGER, nameId INTEGER
);
INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES
    (50000, 54000, (1 << 24) + 7, 1, 1),
    (110000, 114000, (1 << 24) + 7, 2, 1),
    (150000, 170000, (1 << 24) + 8, 3, 2),
    (310000, 316000, (1 << 24) + 7, 4, 1),
    (120000, 124000, (2 << 24) + 7, 2, 1);

CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (
    start INTEGER, end INTEGER, deviceId INTEGER, globalPid INTEGER, correlationId INTEGER, demangledName INTEGER
);
INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES
    (60000, 105000, 0, 1 << 24, 1, 4),
    (120000, 160000, 0, 1 << 24, 2, 3),
    (320000, 380000, 0, 1 << 24, 4, 3),
    (130000, 140000, 0, 2 << 24, 2, 5);

CREATE TABLE TARGET_INFO_GPU (id INTEGER, name TEXT);
INSERT INTO TARGET_INFO_GPU VALUES (0, 'Made-up GPU'), (1, 'Idle GPU');
