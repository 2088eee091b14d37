-- A released migration never changes. schema_2.go runs this, and then moves the rows of series_1 into series.

ALTER TABLE clusters DROP COLUMN time_zone;

-- A row for each install that writes statuses. Its replicas share it.
CREATE TABLE installs (
    cluster          TEXT NOT NULL,
    name             TEXT NOT NULL,
    writes           INTEGER NOT NULL DEFAULT 0, -- grows with each write of statuses, so that an older copy of the database shows
    reported_at_ms   INTEGER NOT NULL,
    is_behind        BOOLEAN NOT NULL DEFAULT FALSE,
    has_dead_letters BOOLEAN NOT NULL DEFAULT FALSE,
    PRIMARY KEY (cluster, name)
) WITHOUT ROWID;

ALTER TABLE runs ADD COLUMN kind TEXT NOT NULL DEFAULT 'CronJob';
ALTER TABLE runs ADD COLUMN stand_in TEXT NOT NULL DEFAULT ''; -- describes it in place of an event, while event_seq is 0
UPDATE runs SET kind = k.kind FROM (
    SELECT r.id, coalesce(e.body ->> '$.data.series.kind', CASE WHEN e.body ->> '$.data.cronJob' IS NULL THEN 'Job' ELSE 'CronJob' END) AS kind
    FROM runs r CROSS JOIN events e WHERE e.seq = r.id
) k WHERE k.id = runs.id AND k.kind <> 'CronJob';

DROP INDEX series_by_state;
DROP INDEX series_to_unlist;
DROP INDEX series_by_age;
ALTER TABLE series RENAME TO series_1;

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
CREATE UNIQUE INDEX series_by_key ON series (namespace, name, cluster, kind);
CREATE INDEX series_by_state ON series (state, namespace, name, cluster, kind, is_listed) WHERE is_listed;
CREATE INDEX series_to_unlist ON series (unlist_at) WHERE unlist_at > 0;
CREATE INDEX series_by_age ON series (cluster, keep_from);
CREATE INDEX series_by_install ON series (cluster, install, namespace, name, kind) WHERE is_known;
CREATE INDEX series_by_rival ON series (cluster, rival, namespace, name, kind) WHERE rival <> '';
