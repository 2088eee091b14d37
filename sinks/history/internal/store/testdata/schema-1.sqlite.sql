PRAGMA journal_mode = WAL;
BEGIN TRANSACTION;
CREATE TABLE clusters (name TEXT PRIMARY KEY, seen_at INTEGER NOT NULL, time_zone TEXT NOT NULL DEFAULT '') WITHOUT ROWID;
INSERT INTO "clusters" VALUES('prod',1798330020,'');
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
INSERT INTO "deliveries" VALUES('second','second_failed','prod','chat','delivered',1,1798164060000,'');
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
INSERT INTO "events" VALUES(1,'first','first_started','prod','billing','invoices','job.started','unfinished',1798077600,1,'{"specversion":"1.0","id":"first_started","source":"/clusters/prod","type":"jobherald.job.started","subject":"billing/invoices-1798077600","time":"2026-12-24T02:00:00Z","datacontenttype":"application/json","data":{"cluster":"prod","summary":"Job billing/invoices-1798077600 started","job":{"namespace":"billing","name":"invoices-1798077600","uid":"first","labels":{"team":"billing"},"outcome":"unfinished","createdAt":"2026-12-24T02:00:00Z","startedAt":"2026-12-24T02:00:00Z","active":0,"succeeded":0,"failed":0,"restarts":0},"cronJob":{"namespace":"billing","name":"invoices","uid":"prod-billing-cronjob-invoices","schedule":"0 2 * * *","scheduledAt":"2026-12-24T02:00:00Z","consecutiveFailures":0},"severity":"info","series":{"kind":"CronJob","name":"invoices","consecutiveFailures":0}}}');
INSERT INTO "events" VALUES(2,'first','first_succeeded','prod','billing','invoices','job.succeeded','succeeded',1798077660,1,'{"specversion":"1.0","id":"first_succeeded","source":"/clusters/prod","type":"jobherald.job.succeeded","subject":"billing/invoices-1798077600","time":"2026-12-24T02:01:00Z","datacontenttype":"application/json","data":{"cluster":"prod","summary":"Job billing/invoices-1798077600 succeeded","job":{"namespace":"billing","name":"invoices-1798077600","uid":"first","labels":{"team":"billing"},"outcome":"succeeded","createdAt":"2026-12-24T02:00:00Z","startedAt":"2026-12-24T02:00:00Z","finishedAt":"2026-12-24T02:01:00Z","durationSeconds":60,"active":0,"succeeded":0,"failed":0,"restarts":0},"cronJob":{"namespace":"billing","name":"invoices","uid":"prod-billing-cronjob-invoices","schedule":"0 2 * * *","scheduledAt":"2026-12-24T02:00:00Z","consecutiveFailures":0},"severity":"info","series":{"kind":"CronJob","name":"invoices","consecutiveFailures":0}}}');
INSERT INTO "events" VALUES(3,'second','second_started','prod','billing','invoices','job.started','unfinished',1798164000,3,'{"specversion":"1.0","id":"second_started","source":"/clusters/prod","type":"jobherald.job.started","subject":"billing/invoices-1798164000","time":"2026-12-25T02:00:00Z","datacontenttype":"application/json","data":{"cluster":"prod","summary":"Job billing/invoices-1798164000 started","job":{"namespace":"billing","name":"invoices-1798164000","uid":"second","labels":{"team":"billing"},"outcome":"unfinished","createdAt":"2026-12-25T02:00:00Z","startedAt":"2026-12-25T02:00:00Z","active":0,"succeeded":0,"failed":0,"restarts":0},"cronJob":{"namespace":"billing","name":"invoices","uid":"prod-billing-cronjob-invoices","schedule":"0 2 * * *","scheduledAt":"2026-12-25T02:00:00Z","consecutiveFailures":0},"severity":"info","series":{"kind":"CronJob","name":"invoices","consecutiveFailures":0}}}');
INSERT INTO "events" VALUES(4,'second','second_failed','prod','billing','invoices','job.failed','failed',1798164060,3,'{"specversion":"1.0","id":"second_failed","source":"/clusters/prod","type":"jobherald.job.failed","subject":"billing/invoices-1798164000","time":"2026-12-25T02:01:00Z","datacontenttype":"application/json","data":{"cluster":"prod","summary":"Job billing/invoices-1798164000 failed","reason":"BackoffLimitExceeded","job":{"namespace":"billing","name":"invoices-1798164000","uid":"second","labels":{"team":"billing"},"outcome":"failed","createdAt":"2026-12-25T02:00:00Z","startedAt":"2026-12-25T02:00:00Z","finishedAt":"2026-12-25T02:01:00Z","durationSeconds":60,"active":0,"succeeded":0,"failed":0,"restarts":0},"cronJob":{"namespace":"billing","name":"invoices","uid":"prod-billing-cronjob-invoices","schedule":"0 2 * * *","scheduledAt":"2026-12-25T02:00:00Z","consecutiveFailures":0},"cause":{"reason":"OOMKilled"},"severity":"error","series":{"kind":"CronJob","name":"invoices","consecutiveFailures":1}}}');
CREATE TABLE head (seq INTEGER NOT NULL, cursor_key TEXT NOT NULL);
INSERT INTO "head" VALUES(4,'833C61215C4DB7438E6AF5C75EF793575DCC8B0A335E7038298A0856847B7266');
CREATE TABLE jobherald_migrations (
		id INTEGER PRIMARY KEY AUTOINCREMENT,
		version_id INTEGER NOT NULL,
		is_applied INTEGER NOT NULL,
		tstamp TIMESTAMP DEFAULT (datetime('now'))
	);
INSERT INTO "jobherald_migrations" VALUES(1,0,1,'2026-12-27 00:07:00');
INSERT INTO "jobherald_migrations" VALUES(2,1,1,'2026-12-27 00:07:00');
CREATE TABLE labels (
    owner      INTEGER NOT NULL,
    key        TEXT NOT NULL,
    value      TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (owner, key)
) WITHOUT ROWID;
INSERT INTO "labels" VALUES(1,'team','billing',1798077600);
INSERT INTO "labels" VALUES(3,'team','billing',1798164000);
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
);
INSERT INTO "runs" VALUES(1,'first','prod','billing','invoices','invoices-1798077600','succeeded',1,0,'',1798077600,1798077600,1798077660,1798077660,2,0);
INSERT INTO "runs" VALUES(3,'second','prod','billing','invoices','invoices-1798164000','failed',1,0,'OOMKilled',1798164000,1798164000,1798164060,1798164060,4,0);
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
INSERT INTO "series" VALUES('prod','billing','invoices',0,1,0,1832724060,1798164060,4,'{"kind":"CronJob","runs":2,"streak":1,"streakAt":1798164060,"lastSuccessAt":1798077660,"failure":{"seq":4,"at":1798164060,"uid":"second","summary":"Job billing/invoices-1798164000 failed"},"failingSince":1798164060,"cronJob":{"uid":"prod-billing-cronjob-invoices","seenAt":1798164060,"schedule":"0 2 * * *","scheduledAt":1798164000}}','failed false 1798164000 1798164000 1798164060 second
succeeded false 1798077600 1798077600 1798077660 first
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
CREATE UNIQUE INDEX series_by_name ON series (namespace, name, cluster);
CREATE INDEX series_by_state ON series (state, namespace, name, cluster, is_listed) WHERE is_listed;
CREATE INDEX series_to_unlist ON series (unlist_at) WHERE unlist_at > 0;
CREATE INDEX series_by_age ON series (cluster, keep_from);
CREATE UNIQUE INDEX deliveries_by_event ON deliveries (uid, event_id, cluster, sink);
CREATE INDEX deliveries_by_age ON deliveries (cluster, at_ms);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('jobherald_migrations',2);
COMMIT;
