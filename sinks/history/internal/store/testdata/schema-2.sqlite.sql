PRAGMA journal_mode = WAL;
BEGIN TRANSACTION;
CREATE TABLE clusters (name TEXT PRIMARY KEY, seen_at INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO "clusters" VALUES('prod',1798700267);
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
INSERT INTO "events" VALUES(1,'first','first_failed','prod','billing','invoices','job.failed','failed',1797728460,1,'{"specversion":"1.0","id":"first_failed","source":"/clusters/prod","type":"jobherald.job.failed","subject":"billing/invoices-1797728400","time":"2026-12-20T01:01:00Z","datacontenttype":"application/json","data":{"cluster":"prod","summary":"Job billing/invoices-1797728400 failed","reason":"BackoffLimitExceeded","job":{"namespace":"billing","name":"invoices-1797728400","uid":"first","outcome":"failed","createdAt":"2026-12-20T01:00:00Z","startedAt":"2026-12-20T01:00:00Z","finishedAt":"2026-12-20T01:01:00Z","durationSeconds":60,"active":0,"succeeded":0,"failed":0,"restarts":0},"cronJob":{"namespace":"billing","name":"invoices","uid":"prod-billing-cronjob-invoices","schedule":"0 2 * * *","scheduledAt":"2026-12-20T01:00:00Z","consecutiveFailures":0},"severity":"error","series":{"kind":"CronJob","name":"invoices","consecutiveFailures":1}}}');
CREATE TABLE head (seq INTEGER NOT NULL, cursor_key TEXT NOT NULL);
INSERT INTO "head" VALUES(2,'A7A1BF768782D3ECD288499EF88B54F294B85E2E828706F04BCC0E333425CF12');
CREATE TABLE installs (
    cluster          TEXT NOT NULL,
    name             TEXT NOT NULL,
    writes           INTEGER NOT NULL DEFAULT 0, -- counts its writes of statuses, so that an older copy of the database shows
    reported_at_ms   INTEGER NOT NULL,
    is_behind        BOOLEAN NOT NULL DEFAULT FALSE,
    has_dead_letters BOOLEAN NOT NULL DEFAULT FALSE,
    PRIMARY KEY (cluster, name)
) WITHOUT ROWID;
INSERT INTO "installs" VALUES('prod','ops/jobherald',1,1798700267399,0,0);
CREATE TABLE jobherald_migrations (
		id INTEGER PRIMARY KEY AUTOINCREMENT,
		version_id INTEGER NOT NULL,
		is_applied INTEGER NOT NULL,
		tstamp TIMESTAMP DEFAULT (datetime('now'))
	);
INSERT INTO "jobherald_migrations" VALUES(1,0,1,'2026-12-31 06:57:47');
INSERT INTO "jobherald_migrations" VALUES(2,1,1,'2026-12-31 06:57:47');
INSERT INTO "jobherald_migrations" VALUES(3,2,1,'2026-12-31 06:57:47');
CREATE TABLE labels (
    owner      INTEGER NOT NULL,
    key        TEXT NOT NULL,
    value      TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (owner, key)
) WITHOUT ROWID;
CREATE TABLE namespaces (cluster TEXT NOT NULL, namespace TEXT NOT NULL, PRIMARY KEY (cluster, namespace)) WITHOUT ROWID;
INSERT INTO "namespaces" VALUES('prod','billing');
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
, kind TEXT NOT NULL DEFAULT 'CronJob', stand_in TEXT NOT NULL DEFAULT '');
INSERT INTO "runs" VALUES(1,'first','prod','billing','invoices','invoices-1797728400','failed',1,0,'BackoffLimitExceeded',1797728400,1797728400,1797728460,1797728460,1,0,'CronJob','');
INSERT INTO "runs" VALUES(2,'second','prod','billing','invoices','invoices-1797732000','unfinished',0,1,'',1797732000,1797732000,253402300799,1797732000,0,0,'CronJob','{"specversion":"1.0","id":"","source":"/clusters/prod","type":"jobherald.job.started","subject":"billing/invoices-1797732000","time":"2026-12-20T02:00:00Z","datacontenttype":"application/json","data":{"cluster":"prod","summary":"Job billing/invoices-1797732000 is stuck","job":{"namespace":"billing","name":"invoices-1797732000","uid":"second","outcome":"unfinished","createdAt":"2026-12-20T02:00:00Z","startedAt":"2026-12-20T02:00:00Z","active":0,"succeeded":0,"failed":0,"restarts":0},"cronJob":{"namespace":"billing","name":"invoices","uid":"prod-billing-cronjob-invoices","scheduledAt":"2026-12-20T02:00:00Z","consecutiveFailures":0},"severity":"info","series":{"kind":"CronJob","name":"invoices","consecutiveFailures":0}}}');
CREATE TABLE series (
    cluster       TEXT NOT NULL,
    namespace     TEXT NOT NULL,
    name          TEXT NOT NULL,
    kind          TEXT NOT NULL,
    state         INTEGER NOT NULL, -- its place in the list of states
    is_known      BOOLEAN NOT NULL, -- whether it has a status that is not Forgotten
    is_listed     BOOLEAN NOT NULL,
    unlist_at     INTEGER NOT NULL, -- 0 for never
    keep_from     INTEGER NOT NULL, -- from when the setting keep counts
    active_at     INTEGER NOT NULL, -- its latest event or run
    last_event_at INTEGER NOT NULL,
    install       TEXT NOT NULL,    -- which wrote its status, if any has
    rival         TEXT NOT NULL,    -- another install that has a status for it
    shared_at_ms  INTEGER NOT NULL, -- since when
    status        TEXT NOT NULL,    -- JSON
    past          TEXT NOT NULL,    -- JSON
    latest        TEXT NOT NULL     -- a line for each run: outcome, is_stuck, created_at, started_at, ended_at, uid
);
INSERT INTO "series" VALUES('prod','billing','invoices','CronJob',0,1,1,0,253402300799,1797732000,1797728460,'ops/jobherald','',0,'{"cluster":"prod","namespace":"billing","kind":"CronJob","name":"invoices","revision":1797735600000000,"state":"failing","since":"2026-12-20T01:01:00Z","alert":{"id":"alert-of-invoices","cluster":"prod","namespace":"billing","series":{"kind":"CronJob","name":"invoices"},"state":"failing","summary":"Job billing/invoices-1797728400 failed","since":"2026-12-20T01:01:00Z","acknowledged":{"by":"ada","at":"2026-12-20T03:00:00Z"}},"trouble":{"specversion":"1.0","id":"first_failed","source":"/clusters/prod","type":"jobherald.job.failed","subject":"billing/invoices-1797728400","time":"2026-12-20T01:01:00Z","datacontenttype":"application/json","data":{"cluster":"prod","summary":"Job billing/invoices-1797728400 failed","reason":"BackoffLimitExceeded","job":{"namespace":"billing","name":"invoices-1797728400","uid":"first","outcome":"failed","createdAt":"2026-12-20T01:00:00Z","startedAt":"2026-12-20T01:00:00Z","finishedAt":"2026-12-20T01:01:00Z","durationSeconds":60,"active":0,"succeeded":0,"failed":0,"restarts":0},"cronJob":{"namespace":"billing","name":"invoices","uid":"prod-billing-cronjob-invoices","schedule":"0 2 * * *","scheduledAt":"2026-12-20T01:00:00Z","consecutiveFailures":0},"severity":"error","series":{"kind":"CronJob","name":"invoices","consecutiveFailures":1}}},"running":0,"queued":0,"consecutiveFailures":1,"lastRun":{"uid":"first","name":"invoices-1797728400","outcome":"failed","createdAt":"2026-12-20T01:00:00Z","startedAt":"2026-12-20T01:00:00Z","finishedAt":"2026-12-20T01:01:00Z"},"schedule":"0 2 * * *","recurring":true}','{"lastRun":{"uid":"second","name":"invoices-1797732000","outcome":"unfinished","createdAt":"2026-12-20T02:00:00Z","startedAt":"2026-12-20T02:00:00Z"}}','unfinished true 1797732000 1797732000 0 second
failed false 1797728400 1797728400 1797728460 first
');
CREATE UNIQUE INDEX events_by_uid ON events (uid, id, cluster);
CREATE INDEX events_by_time ON events (at);
CREATE INDEX events_by_cluster ON events (cluster, at);
CREATE INDEX events_by_namespace ON events (namespace, at);
CREATE INDEX events_by_series ON events (series, at);
CREATE INDEX events_by_type ON events (type, at);
CREATE UNIQUE INDEX runs_by_uid ON runs (uid, cluster);
CREATE INDEX runs_by_time ON runs (created_at);
CREATE INDEX runs_by_cluster ON runs (cluster, created_at);
CREATE INDEX runs_by_namespace ON runs (namespace, created_at);
CREATE INDEX runs_by_series ON runs (series, created_at);
CREATE INDEX runs_by_name ON runs (name, created_at);
CREATE INDEX runs_by_outcome ON runs (outcome, created_at, id, namespace);
CREATE INDEX runs_by_end ON runs (cluster, ended_at);
CREATE INDEX labels_by_value ON labels (key, value, created_at, owner);
CREATE UNIQUE INDEX deliveries_by_event ON deliveries (uid, event_id, cluster, sink);
CREATE INDEX deliveries_by_age ON deliveries (cluster, at_ms);
CREATE UNIQUE INDEX series_by_key ON series (namespace, name, cluster, kind);
CREATE INDEX series_by_state ON series (state, namespace, name, cluster, kind, is_listed) WHERE is_listed;
CREATE INDEX series_to_unlist ON series (unlist_at) WHERE unlist_at > 0;
CREATE INDEX series_by_age ON series (cluster, keep_from);
CREATE INDEX series_by_install ON series (cluster, install, namespace, name, kind) WHERE is_known;
CREATE INDEX series_by_rival ON series (cluster, rival, namespace, name, kind) WHERE rival <> '';
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('jobherald_migrations',3);
COMMIT;
