PRAGMA journal_mode = WAL;
BEGIN TRANSACTION;
CREATE TABLE clusters (name TEXT PRIMARY KEY, seen_at INTEGER NOT NULL, time_zone TEXT NOT NULL DEFAULT '') WITHOUT ROWID;
INSERT INTO "clusters" VALUES('prod',1798700311,'');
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
INSERT INTO "events" VALUES(1,'nightly-1','nightly-1_succeeded','prod','billing','backup','job.succeeded','succeeded',1742432460,1,'{"specversion":"1.0","id":"nightly-1_succeeded","source":"/clusters/prod","type":"jobherald.job.succeeded","subject":"billing/backup-1742432400","time":"2025-03-20T01:01:00Z","datacontenttype":"application/json","data":{"cluster":"prod","summary":"Job billing/backup-1742432400 succeeded","job":{"namespace":"billing","name":"backup-1742432400","uid":"nightly-1","outcome":"succeeded","createdAt":"2025-03-20T01:00:00Z","startedAt":"2025-03-20T01:00:00Z","finishedAt":"2025-03-20T01:01:00Z","durationSeconds":60,"active":0,"succeeded":0,"failed":0,"restarts":0},"cronJob":{"namespace":"billing","name":"backup","uid":"prod-billing-cronjob-backup","schedule":"0 2 * * *","scheduledAt":"2025-03-20T01:00:00Z","consecutiveFailures":0},"severity":"info","series":{"kind":"CronJob","name":"backup","consecutiveFailures":0}}}');
INSERT INTO "events" VALUES(2,'nightly-2','nightly-2_failed','prod','billing','backup','job.failed','failed',1742436060,2,'{"specversion":"1.0","id":"nightly-2_failed","source":"/clusters/prod","type":"jobherald.job.failed","subject":"billing/backup-1742436000","time":"2025-03-20T02:01:00Z","datacontenttype":"application/json","data":{"cluster":"prod","summary":"Job billing/backup-1742436000 failed","reason":"BackoffLimitExceeded","job":{"namespace":"billing","name":"backup-1742436000","uid":"nightly-2","outcome":"failed","createdAt":"2025-03-20T02:00:00Z","startedAt":"2025-03-20T02:00:00Z","finishedAt":"2025-03-20T02:01:00Z","durationSeconds":60,"active":0,"succeeded":0,"failed":0,"restarts":0},"cronJob":{"namespace":"billing","name":"backup","uid":"prod-billing-cronjob-backup","schedule":"0 2 * * *","scheduledAt":"2025-03-20T02:00:00Z","consecutiveFailures":0},"severity":"error","series":{"kind":"CronJob","name":"backup","consecutiveFailures":1}}}');
INSERT INTO "events" VALUES(3,'by-hand','by-hand_started','prod','billing','backup','job.started','unfinished',1742439600,3,'{"specversion":"1.0","id":"by-hand_started","source":"/clusters/prod","type":"jobherald.job.started","subject":"billing/backup","time":"2025-03-20T03:00:00Z","datacontenttype":"application/json","data":{"cluster":"prod","summary":"Job billing/backup started","job":{"namespace":"billing","name":"backup","uid":"by-hand","outcome":"unfinished","createdAt":"2025-03-20T03:00:00Z","startedAt":"2025-03-20T03:00:00Z","active":0,"succeeded":0,"failed":0,"restarts":0},"severity":"info","series":{"kind":"Job","name":"backup","consecutiveFailures":0}}}');
INSERT INTO "events" VALUES(4,'hook','hook_stuck','prod','billing','hook','job.stuck','unfinished',1742432400,4,'{"specversion":"1.0","id":"hook_stuck","source":"/clusters/prod","type":"jobherald.job.stuck","subject":"billing/hook-1","time":"2025-03-20T01:00:00Z","datacontenttype":"application/json","data":{"cluster":"prod","summary":"Job billing/hook-1 stuck","job":{"namespace":"billing","name":"hook-1","uid":"hook","outcome":"unfinished","createdAt":"2025-03-20T01:00:00Z","startedAt":"2025-03-20T01:00:00Z","active":0,"succeeded":0,"failed":0,"restarts":0},"cause":{"reason":"Unschedulable","message":"a\u0000b"},"severity":"error","series":{"kind":"Hook","name":"hook","consecutiveFailures":0}}}');
INSERT INTO "events" VALUES(5,'prod-billing-cronjob-gone','prod-billing-cronjob-gone_deleted_1742432400','prod','billing','gone','cronjob.deleted','',1742432400,5,'{"specversion":"1.0","id":"prod-billing-cronjob-gone_deleted_1742432400","source":"/clusters/prod","type":"jobherald.cronjob.deleted","subject":"billing/gone","time":"2025-03-20T01:00:00Z","datacontenttype":"application/json","data":{"cluster":"prod","summary":"CronJob billing/gone deleted","cronJob":{"namespace":"billing","name":"gone","uid":"prod-billing-cronjob-gone","scheduledAt":"2025-03-20T01:00:00Z","consecutiveFailures":0},"severity":"info","series":{"kind":"CronJob","name":"gone","consecutiveFailures":0}}}');
INSERT INTO "events" VALUES(6,'once','once_failed','prod','billing','once','job.failed','failed',1742432460,6,'{"specversion":"1.0","id":"once_failed","source":"/clusters/prod","type":"jobherald.job.failed","subject":"billing/once","time":"2025-03-20T01:01:00Z","datacontenttype":"application/json","data":{"cluster":"prod","summary":"Job billing/once failed","reason":"BackoffLimitExceeded","job":{"namespace":"billing","name":"once","uid":"once","outcome":"failed","createdAt":"2025-03-20T01:00:00Z","startedAt":"2025-03-20T01:00:00Z","finishedAt":"2025-03-20T01:01:00Z","durationSeconds":60,"active":0,"succeeded":0,"failed":0,"restarts":0},"severity":"error","series":{"kind":"Job","name":"once","consecutiveFailures":1}}}');
CREATE TABLE head (seq INTEGER NOT NULL, cursor_key TEXT NOT NULL);
INSERT INTO "head" VALUES(6,'C4F754D070045204D320722238A923B299A425DD9CA7607684B5597BC658810C');
CREATE TABLE jobherald_migrations (
		id INTEGER PRIMARY KEY AUTOINCREMENT,
		version_id INTEGER NOT NULL,
		is_applied INTEGER NOT NULL,
		tstamp TIMESTAMP DEFAULT (datetime('now'))
	);
INSERT INTO "jobherald_migrations" VALUES(1,0,1,'2026-12-31 06:58:31');
INSERT INTO "jobherald_migrations" VALUES(2,1,1,'2026-12-31 06:58:31');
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
);
INSERT INTO "runs" VALUES(1,'nightly-1','prod','billing','backup','backup-1742432400','succeeded',1,0,'',1742432400,1742432400,1742432460,1742432460,1,0);
INSERT INTO "runs" VALUES(2,'nightly-2','prod','billing','backup','backup-1742436000','failed',1,0,'BackoffLimitExceeded',1742436000,1742436000,1742436060,1742436060,2,0);
INSERT INTO "runs" VALUES(3,'by-hand','prod','billing','backup','backup','unfinished',0,0,'',1742439600,1742439600,253402300799,1742439600,3,0);
INSERT INTO "runs" VALUES(4,'hook','prod','billing','hook','hook-1','unfinished',0,1,'Unschedulable',1742432400,1742432400,253402300799,1742432400,4,4);
INSERT INTO "runs" VALUES(6,'once','prod','billing','once','once','failed',1,0,'BackoffLimitExceeded',1742432400,1742432400,1742432460,1742432460,6,0);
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
INSERT INTO "series" VALUES('prod','billing','hook',1,1,0,253402300799,1742432400,4,'{"kind":"Hook","runs":1,"running":1,"stuckRuns":1,"stuck":[{"seq":4,"at":1742432400,"uid":"hook","summary":"Job billing/hook-1 stuck"}]}','unfinished true 1742432400 1742432400 0 hook
');
INSERT INTO "series" VALUES('prod','billing','gone',9,1,0,1742432400,1742432400,0,'{"kind":"CronJob","cronJob":{"uid":"prod-billing-cronjob-gone","name":"gone","seenAt":1742432400,"scheduledAt":1742432400,"deletedAt":1742432400}}','');
INSERT INTO "series" VALUES('prod','billing','once',0,0,0,1742432460,1742432460,6,'{"kind":"Job","runs":1,"streak":1,"streakAt":1742432460,"failure":{"seq":6,"at":1742432460,"uid":"once","summary":"Job billing/once failed"},"failingSince":1742432460}','failed false 1742432400 1742432400 1742432460 once
');
INSERT INTO "series" VALUES('prod','billing','backup',0,1,0,253402300799,1742439600,2,'{"kind":"Job","runs":3,"running":1,"streak":1,"streakAt":1742436060,"lastSuccessAt":1742432460,"failure":{"seq":2,"at":1742436060,"uid":"nightly-2","summary":"Job billing/backup-1742436000 failed"},"failingSince":1742436060,"cronJob":{"uid":"prod-billing-cronjob-backup","name":"backup","seenAt":1742436060,"schedule":"0 2 * * *","scheduledAt":1742436000}}','unfinished false 1742439600 1742439600 0 by-hand
failed false 1742436000 1742436000 1742436060 nightly-2
succeeded false 1742432400 1742432400 1742432460 nightly-1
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
