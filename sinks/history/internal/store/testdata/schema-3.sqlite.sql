PRAGMA journal_mode = WAL;
BEGIN TRANSACTION;
CREATE TABLE clusters (name TEXT PRIMARY KEY, seen_at INTEGER NOT NULL, records_from INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;
INSERT INTO "clusters" VALUES('prod',1798711979,1798596060);
CREATE TABLE deliveries (
    uid      TEXT NOT NULL,
    event_id TEXT NOT NULL,
    cluster  TEXT NOT NULL,
    sink     TEXT NOT NULL,
    state    TEXT NOT NULL,
    attempts INTEGER NOT NULL,
    at_ms    INTEGER NOT NULL,
    reason   TEXT NOT NULL
, channel TEXT NOT NULL DEFAULT '');
INSERT INTO "deliveries" VALUES('failed','failed_failed','prod','chat','delivered',1,1798614060000,'','#billing');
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
INSERT INTO "events" VALUES(1,'run-0','run-0_succeeded','prod','billing','invoices','job.succeeded','succeeded',1798596060,1,'{"specversion":"1.0","id":"run-0_succeeded","source":"/clusters/prod","type":"jobherald.job.succeeded","subject":"billing/invoices-1798596000","time":"2026-12-30T02:01:00Z","datacontenttype":"application/json","data":{"cluster":"prod","summary":"Job billing/invoices-1798596000 succeeded","job":{"namespace":"billing","name":"invoices-1798596000","uid":"run-0","outcome":"succeeded","createdAt":"2026-12-30T02:00:00Z","startedAt":"2026-12-30T02:00:00Z","finishedAt":"2026-12-30T02:01:00Z","durationSeconds":60,"active":0,"succeeded":0,"failed":0,"restarts":0},"cronJob":{"namespace":"billing","name":"invoices","uid":"prod-billing-cronjob-invoices","scheduledAt":"2026-12-30T02:00:00Z","consecutiveFailures":0},"severity":"info","series":{"kind":"CronJob","name":"invoices","consecutiveFailures":0}}}');
INSERT INTO "events" VALUES(2,'run-1','run-1_succeeded','prod','billing','invoices','job.succeeded','succeeded',1798599660,2,'{"specversion":"1.0","id":"run-1_succeeded","source":"/clusters/prod","type":"jobherald.job.succeeded","subject":"billing/invoices-1798599600","time":"2026-12-30T03:01:00Z","datacontenttype":"application/json","data":{"cluster":"prod","summary":"Job billing/invoices-1798599600 succeeded","job":{"namespace":"billing","name":"invoices-1798599600","uid":"run-1","outcome":"succeeded","createdAt":"2026-12-30T03:00:00Z","startedAt":"2026-12-30T03:00:00Z","finishedAt":"2026-12-30T03:01:00Z","durationSeconds":60,"active":0,"succeeded":0,"failed":0,"restarts":0},"cronJob":{"namespace":"billing","name":"invoices","uid":"prod-billing-cronjob-invoices","scheduledAt":"2026-12-30T03:00:00Z","consecutiveFailures":0},"severity":"info","series":{"kind":"CronJob","name":"invoices","consecutiveFailures":0}}}');
INSERT INTO "events" VALUES(3,'run-2','run-2_succeeded','prod','billing','invoices','job.succeeded','succeeded',1798603260,3,'{"specversion":"1.0","id":"run-2_succeeded","source":"/clusters/prod","type":"jobherald.job.succeeded","subject":"billing/invoices-1798603200","time":"2026-12-30T04:01:00Z","datacontenttype":"application/json","data":{"cluster":"prod","summary":"Job billing/invoices-1798603200 succeeded","job":{"namespace":"billing","name":"invoices-1798603200","uid":"run-2","outcome":"succeeded","createdAt":"2026-12-30T04:00:00Z","startedAt":"2026-12-30T04:00:00Z","finishedAt":"2026-12-30T04:01:00Z","durationSeconds":60,"active":0,"succeeded":0,"failed":0,"restarts":0},"cronJob":{"namespace":"billing","name":"invoices","uid":"prod-billing-cronjob-invoices","scheduledAt":"2026-12-30T04:00:00Z","consecutiveFailures":0},"severity":"info","series":{"kind":"CronJob","name":"invoices","consecutiveFailures":0}}}');
INSERT INTO "events" VALUES(4,'slow','slow_succeeded','prod','billing','invoices','job.succeeded','succeeded',1798607880,4,'{"specversion":"1.0","id":"slow_succeeded","source":"/clusters/prod","type":"jobherald.job.succeeded","subject":"billing/invoices-1798606800","time":"2026-12-30T05:18:00Z","datacontenttype":"application/json","data":{"cluster":"prod","summary":"Job billing/invoices-1798606800 succeeded","job":{"namespace":"billing","name":"invoices-1798606800","uid":"slow","outcome":"succeeded","createdAt":"2026-12-30T05:00:00Z","startedAt":"2026-12-30T05:00:00Z","finishedAt":"2026-12-30T05:18:00Z","durationSeconds":1080,"active":0,"succeeded":0,"failed":0,"restarts":0},"cronJob":{"namespace":"billing","name":"invoices","uid":"prod-billing-cronjob-invoices","scheduledAt":"2026-12-30T05:00:00Z","consecutiveFailures":0},"severity":"info","series":{"kind":"CronJob","name":"invoices","consecutiveFailures":0}}}');
INSERT INTO "events" VALUES(5,'failed','failed_failed','prod','billing','invoices','job.failed','failed',1798614060,5,'{"specversion":"1.0","id":"failed_failed","source":"/clusters/prod","type":"jobherald.job.failed","subject":"billing/invoices-1798614000","time":"2026-12-30T07:01:00Z","datacontenttype":"application/json","data":{"cluster":"prod","summary":"Job billing/invoices-1798614000 failed","reason":"BackoffLimitExceeded","job":{"namespace":"billing","name":"invoices-1798614000","uid":"failed","outcome":"failed","createdAt":"2026-12-30T07:00:00Z","startedAt":"2026-12-30T07:00:00Z","finishedAt":"2026-12-30T07:01:00Z","durationSeconds":60,"active":0,"succeeded":0,"failed":0,"restarts":0},"cronJob":{"namespace":"billing","name":"invoices","uid":"prod-billing-cronjob-invoices","scheduledAt":"2026-12-30T07:00:00Z","consecutiveFailures":0},"cause":{"reason":"Error","exitCode":1},"severity":"error","series":{"kind":"CronJob","name":"invoices","consecutiveFailures":1}}}');
CREATE TABLE head (seq INTEGER NOT NULL, cursor_key TEXT NOT NULL);
INSERT INTO "head" VALUES(5,'AF4AEF1F9A2BC1D1B9FE28B58E53DD06FB38125D28512B1D82F2C97D86DF6325');
CREATE TABLE installs (
    cluster          TEXT NOT NULL,
    name             TEXT NOT NULL,
    writes           INTEGER NOT NULL DEFAULT 0, -- grows with each write of statuses, so that an older copy of the database shows
    reported_at_ms   INTEGER NOT NULL,
    is_behind        BOOLEAN NOT NULL DEFAULT FALSE,
    has_dead_letters BOOLEAN NOT NULL DEFAULT FALSE,
    PRIMARY KEY (cluster, name)
) WITHOUT ROWID;
INSERT INTO "installs" VALUES('prod','ops/jobherald',1798711979152341,1798711979152,0,0);
CREATE TABLE jobherald_migrations (
		id INTEGER PRIMARY KEY AUTOINCREMENT,
		version_id INTEGER NOT NULL,
		is_applied INTEGER NOT NULL,
		tstamp TIMESTAMP DEFAULT (datetime('now'))
	);
INSERT INTO "jobherald_migrations" VALUES(1,0,1,'2026-12-31 10:12:59');
INSERT INTO "jobherald_migrations" VALUES(2,1,1,'2026-12-31 10:12:59');
INSERT INTO "jobherald_migrations" VALUES(3,2,1,'2026-12-31 10:12:59');
INSERT INTO "jobherald_migrations" VALUES(4,3,1,'2026-12-31 10:12:59');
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
, kind TEXT NOT NULL DEFAULT 'CronJob', stand_in TEXT NOT NULL DEFAULT '', usual INTEGER NOT NULL DEFAULT -1);
INSERT INTO "runs" VALUES(1,'run-0','prod','billing','invoices','invoices-1798596000','succeeded',1,0,'',1798596000,1798596000,1798596060,1798596060,1,0,'CronJob','',-1);
INSERT INTO "runs" VALUES(2,'run-1','prod','billing','invoices','invoices-1798599600','succeeded',1,0,'',1798599600,1798599600,1798599660,1798599660,2,0,'CronJob','',-1);
INSERT INTO "runs" VALUES(3,'run-2','prod','billing','invoices','invoices-1798603200','succeeded',1,0,'',1798603200,1798603200,1798603260,1798603260,3,0,'CronJob','',-1);
INSERT INTO "runs" VALUES(4,'slow','prod','billing','invoices','invoices-1798606800','succeeded',1,0,'',1798606800,1798606800,1798607880,1798607880,4,0,'CronJob','',60);
INSERT INTO "runs" VALUES(5,'failed','prod','billing','invoices','invoices-1798614000','failed',1,0,'Error, exit code 1',1798614000,1798614000,1798614060,1798614060,5,0,'CronJob','',-1);
CREATE TABLE series (
    cluster       TEXT NOT NULL,
    namespace     TEXT NOT NULL,
    name          TEXT NOT NULL,
    kind          TEXT NOT NULL,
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
, states INTEGER NOT NULL DEFAULT 0, sort_key INTEGER NOT NULL DEFAULT 0, alert_id TEXT NOT NULL DEFAULT '', is_one_off BOOLEAN NOT NULL DEFAULT FALSE);
INSERT INTO "series" VALUES('prod','billing','invoices','CronJob',1,1,0,253402300799,1798614060,1798614060,'ops/jobherald','',0,'{"cluster":"prod","namespace":"billing","kind":"CronJob","name":"invoices","revision":1798711979152001,"state":"failing","also":["suspended"],"since":"2026-12-30T07:01:00Z","alert":{"id":"alert-of-invoices","cluster":"prod","namespace":"billing","series":{"kind":"CronJob","name":"invoices"},"state":"failing","summary":"Job billing/invoices-1798614000 failed","since":"2026-12-30T07:01:00Z"},"trouble":{"specversion":"1.0","id":"failed_failed","source":"/clusters/prod","type":"jobherald.job.failed","subject":"billing/invoices-1798614000","time":"2026-12-30T07:01:00Z","datacontenttype":"application/json","data":{"cluster":"prod","summary":"Job billing/invoices-1798614000 failed","reason":"BackoffLimitExceeded","job":{"namespace":"billing","name":"invoices-1798614000","uid":"failed","outcome":"failed","createdAt":"2026-12-30T07:00:00Z","startedAt":"2026-12-30T07:00:00Z","finishedAt":"2026-12-30T07:01:00Z","durationSeconds":60,"active":0,"succeeded":0,"failed":0,"restarts":0},"cronJob":{"namespace":"billing","name":"invoices","uid":"prod-billing-cronjob-invoices","scheduledAt":"2026-12-30T07:00:00Z","consecutiveFailures":0},"cause":{"reason":"Error","exitCode":1},"severity":"error","series":{"kind":"CronJob","name":"invoices","consecutiveFailures":1}}},"silences":[{"by":"ada","until":"2026-12-31T02:00:00Z","id":"abc","target":"billing"}],"running":0,"queued":0,"consecutiveFailures":1,"lastRun":{"uid":"failed","name":"invoices-1798614000","outcome":"failed","createdAt":"2026-12-30T07:00:00Z","startedAt":"2026-12-30T07:00:00Z","finishedAt":"2026-12-30T07:01:00Z"},"recurring":true}','{"lastSuccessAt":1798607880,"lastRun":{"uid":"failed","name":"invoices-1798614000","outcome":"failed","createdAt":"2026-12-30T07:00:00Z","startedAt":"2026-12-30T07:00:00Z","finishedAt":"2026-12-30T07:01:00Z"}}','failed false 1798614000 1798614000 1798614060 failed
succeeded false 1798606800 1798606800 1798607880 slow
succeeded false 1798603200 1798603200 1798603260 run-2
succeeded false 1798599600 1798599600 1798599660 run-1
succeeded false 1798596000 1798596000 1798596060 run-0
',1025,1798614060,'alert-of-invoices',0);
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
CREATE INDEX series_to_unlist ON series (unlist_at) WHERE unlist_at > 0;
CREATE INDEX series_by_age ON series (cluster, keep_from);
CREATE INDEX series_by_install ON series (cluster, install, namespace, name, kind) WHERE is_known;
CREATE INDEX series_by_rival ON series (cluster, rival, namespace, name, kind) WHERE rival <> '';
CREATE INDEX runs_by_cause ON runs (created_at, id, reason) WHERE reason <> '';
CREATE INDEX runs_long ON runs (ended_at, created_at) WHERE ended_at - created_at > 3600;
CREATE INDEX series_in_order ON series (sort_key, namespace, name, cluster, kind, states, is_one_off, is_listed) WHERE is_listed;
CREATE INDEX series_one_off ON series (namespace, cluster, sort_key, name, kind, states, is_one_off) WHERE is_one_off;
CREATE INDEX series_by_alert ON series (alert_id) WHERE alert_id <> '';
COMMIT;
