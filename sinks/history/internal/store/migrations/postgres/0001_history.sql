-- +goose Up
-- A released migration never changes. The one for SQLite explains the columns.
-- The collation "C" is quick, and sorts as SQLite does.

CREATE TABLE head (seq BIGINT NOT NULL, cursor_key TEXT COLLATE "C" NOT NULL);
INSERT INTO head VALUES (0, replace(gen_random_uuid()::text || gen_random_uuid()::text, '-', ''));

CREATE TABLE clusters (name TEXT COLLATE "C" PRIMARY KEY, seen_at BIGINT NOT NULL, time_zone TEXT COLLATE "C" NOT NULL DEFAULT '');
CREATE TABLE namespaces (cluster TEXT COLLATE "C" NOT NULL, namespace TEXT COLLATE "C" NOT NULL, PRIMARY KEY (cluster, namespace));

CREATE TABLE events (
    seq       BIGINT PRIMARY KEY,
    uid       TEXT COLLATE "C" NOT NULL,
    id        TEXT COLLATE "C" NOT NULL,
    cluster   TEXT COLLATE "C" NOT NULL,
    namespace TEXT COLLATE "C" NOT NULL,
    series    TEXT COLLATE "C" NOT NULL,
    type      TEXT COLLATE "C" NOT NULL,
    outcome   TEXT COLLATE "C" NOT NULL,
    at        BIGINT NOT NULL,
    owner     BIGINT NOT NULL,
    body      TEXT COLLATE "C" NOT NULL
);
CREATE UNIQUE INDEX events_by_uid ON events (uid, id, cluster);
CREATE INDEX events_by_time ON events (at, seq);
CREATE INDEX events_by_cluster ON events (cluster, at, seq);
CREATE INDEX events_by_namespace ON events (namespace, at, seq);
-- Without the namespace here and in runs_by_series, the planner would also read the whole namespace from its own index.
CREATE INDEX events_by_series ON events (series, at, seq, namespace);
CREATE INDEX events_by_type ON events (type, at, seq);

CREATE TABLE runs (
    id          BIGINT PRIMARY KEY,
    uid         TEXT COLLATE "C" NOT NULL,
    cluster     TEXT COLLATE "C" NOT NULL,
    namespace   TEXT COLLATE "C" NOT NULL,
    series      TEXT COLLATE "C" NOT NULL,
    name        TEXT COLLATE "C" NOT NULL,
    outcome     TEXT COLLATE "C" NOT NULL,
    has_verdict BOOLEAN NOT NULL,
    is_stuck    BOOLEAN NOT NULL,
    reason      TEXT COLLATE "C" NOT NULL,
    created_at  BIGINT NOT NULL,
    started_at  BIGINT NOT NULL,
    ended_at    BIGINT NOT NULL,
    updated_at  BIGINT NOT NULL,
    event_seq   BIGINT NOT NULL,
    cause_seq   BIGINT NOT NULL
);
CREATE UNIQUE INDEX runs_by_uid ON runs (uid, cluster);
CREATE INDEX runs_by_time ON runs (created_at, id);
CREATE INDEX runs_by_cluster ON runs (cluster, created_at, id);
CREATE INDEX runs_by_namespace ON runs (namespace, created_at, id);
CREATE INDEX runs_by_series ON runs (series, created_at, id, namespace);
CREATE INDEX runs_by_name ON runs (name, created_at, id);
CREATE INDEX runs_by_outcome ON runs (outcome, created_at, id, namespace);
CREATE INDEX runs_by_end ON runs (cluster, ended_at);

CREATE TABLE labels (
    owner      BIGINT NOT NULL,
    key        TEXT COLLATE "C" NOT NULL,
    value      TEXT COLLATE "C" NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (owner, key)
);
CREATE INDEX labels_by_value ON labels (key, value, created_at, owner);

CREATE TABLE series (
    cluster       TEXT COLLATE "C" NOT NULL,
    namespace     TEXT COLLATE "C" NOT NULL,
    name          TEXT COLLATE "C" NOT NULL,
    state         BIGINT NOT NULL,
    is_listed     BOOLEAN NOT NULL,
    unlist_at     BIGINT NOT NULL,
    keep_from     BIGINT NOT NULL,
    last_event_at BIGINT NOT NULL,
    trouble_seq   BIGINT NOT NULL,
    facts         TEXT COLLATE "C" NOT NULL,
    latest        TEXT COLLATE "C" NOT NULL
);
CREATE UNIQUE INDEX series_by_name ON series (namespace, name, cluster);
CREATE INDEX series_by_state ON series (state, namespace, name, cluster) WHERE is_listed;
CREATE INDEX series_to_unlist ON series (unlist_at) WHERE unlist_at > 0;
CREATE INDEX series_by_age ON series (cluster, keep_from);

CREATE TABLE deliveries (
    uid      TEXT COLLATE "C" NOT NULL,
    event_id TEXT COLLATE "C" NOT NULL,
    cluster  TEXT COLLATE "C" NOT NULL,
    sink     TEXT COLLATE "C" NOT NULL,
    state    TEXT COLLATE "C" NOT NULL,
    attempts BIGINT NOT NULL,
    at_ms    BIGINT NOT NULL,
    reason   TEXT COLLATE "C" NOT NULL
);
CREATE UNIQUE INDEX deliveries_by_event ON deliveries (uid, event_id, cluster, sink);
CREATE INDEX deliveries_by_age ON deliveries (cluster, at_ms);
