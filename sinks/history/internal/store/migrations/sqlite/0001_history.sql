-- +goose Up
-- A released migration never changes. Times are Unix seconds, unless the name ends in _ms.

-- One row. Each writer updates it first, so events become visible in the order of their seq.
CREATE TABLE head (seq INTEGER NOT NULL, cursor_key TEXT NOT NULL);
INSERT INTO head VALUES (0, hex(randomblob(32)));

CREATE TABLE clusters (name TEXT PRIMARY KEY, seen_at INTEGER NOT NULL, time_zone TEXT NOT NULL DEFAULT '') WITHOUT ROWID;
CREATE TABLE namespaces (cluster TEXT NOT NULL, namespace TEXT NOT NULL, PRIMARY KEY (cluster, namespace)) WITHOUT ROWID;

CREATE TABLE events (
    seq       INTEGER PRIMARY KEY,
    uid       TEXT NOT NULL,    -- the Job's, or else the CronJob's
    id        TEXT NOT NULL,
    cluster   TEXT NOT NULL,
    namespace TEXT NOT NULL,
    series    TEXT NOT NULL,
    type      TEXT NOT NULL,
    outcome   TEXT NOT NULL,    -- empty in an event about no Job
    at        INTEGER NOT NULL,
    owner     INTEGER NOT NULL, -- its run's id, or else its own seq
    body      TEXT NOT NULL
);
CREATE UNIQUE INDEX events_by_uid ON events (uid, id, cluster);
CREATE INDEX events_by_time ON events (at);
CREATE INDEX events_by_cluster ON events (cluster, at);
CREATE INDEX events_by_namespace ON events (namespace, at);
CREATE INDEX events_by_series ON events (series, at);
CREATE INDEX events_by_type ON events (type, at);

CREATE TABLE runs (
    id          INTEGER PRIMARY KEY, -- the seq of its first event
    uid         TEXT NOT NULL,
    cluster     TEXT NOT NULL,
    namespace   TEXT NOT NULL,
    series      TEXT NOT NULL,
    name        TEXT NOT NULL,
    outcome     TEXT NOT NULL,
    has_verdict BOOLEAN NOT NULL,
    is_stuck    BOOLEAN NOT NULL,
    reason      TEXT NOT NULL,
    created_at  INTEGER NOT NULL,
    started_at  INTEGER NOT NULL,
    ended_at    INTEGER NOT NULL,    -- the end of the year 9999 while it is unfinished
    updated_at  INTEGER NOT NULL,
    event_seq   INTEGER NOT NULL,    -- the event that describes it
    cause_seq   INTEGER NOT NULL     -- an earlier event that has its cause, or 0
);
CREATE UNIQUE INDEX runs_by_uid ON runs (uid, cluster);
CREATE INDEX runs_by_time ON runs (created_at);
CREATE INDEX runs_by_cluster ON runs (cluster, created_at);
CREATE INDEX runs_by_namespace ON runs (namespace, created_at);
CREATE INDEX runs_by_series ON runs (series, created_at);
CREATE INDEX runs_by_name ON runs (name, created_at);
CREATE INDEX runs_by_outcome ON runs (outcome, created_at, id, namespace);
CREATE INDEX runs_by_end ON runs (cluster, ended_at);

CREATE TABLE labels (
    owner      INTEGER NOT NULL,
    key        TEXT NOT NULL,
    value      TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (owner, key)
) WITHOUT ROWID;
CREATE INDEX labels_by_value ON labels (key, value, created_at, owner);

CREATE TABLE series (
    cluster       TEXT NOT NULL,
    namespace     TEXT NOT NULL,
    name          TEXT NOT NULL,
    state         INTEGER NOT NULL, -- its place in the list of states
    is_listed     BOOLEAN NOT NULL,
    unlist_at     INTEGER NOT NULL, -- 0 for never
    keep_from     INTEGER NOT NULL, -- from when the setting keep counts
    last_event_at INTEGER NOT NULL,
    trouble_seq   INTEGER NOT NULL,
    facts         TEXT NOT NULL,    -- JSON
    latest        TEXT NOT NULL     -- a line for each run: outcome, is_stuck, created_at, started_at, ended_at, uid
);
CREATE UNIQUE INDEX series_by_name ON series (namespace, name, cluster);
CREATE INDEX series_by_state ON series (state, namespace, name, cluster, is_listed) WHERE is_listed;
CREATE INDEX series_to_unlist ON series (unlist_at) WHERE unlist_at > 0;
CREATE INDEX series_by_age ON series (cluster, keep_from);

CREATE TABLE deliveries (
    uid      TEXT NOT NULL,
    event_id TEXT NOT NULL,
    cluster  TEXT NOT NULL,
    sink     TEXT NOT NULL,
    state    TEXT NOT NULL,
    attempts INTEGER NOT NULL,
    at_ms    INTEGER NOT NULL,
    reason   TEXT NOT NULL
);
CREATE UNIQUE INDEX deliveries_by_event ON deliveries (uid, event_id, cluster, sink);
CREATE INDEX deliveries_by_age ON deliveries (cluster, at_ms);
