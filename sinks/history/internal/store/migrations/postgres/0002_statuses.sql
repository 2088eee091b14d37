-- A released migration never changes. The one for SQLite explains the columns.

ALTER TABLE clusters DROP COLUMN time_zone;

CREATE TABLE installs (
    cluster          TEXT COLLATE "C" NOT NULL,
    name             TEXT COLLATE "C" NOT NULL,
    writes           BIGINT NOT NULL DEFAULT 0,
    reported_at_ms   BIGINT NOT NULL,
    is_behind        BOOLEAN NOT NULL DEFAULT FALSE,
    has_dead_letters BOOLEAN NOT NULL DEFAULT FALSE,
    PRIMARY KEY (cluster, name)
);

ALTER TABLE runs ADD COLUMN kind TEXT COLLATE "C" NOT NULL DEFAULT 'CronJob';
ALTER TABLE runs ADD COLUMN stand_in TEXT COLLATE "C" NOT NULL DEFAULT '';
-- A pattern reads the kind, because PostgreSQL refuses JSON that has \u0000 in any text.
UPDATE runs SET kind = k.kind FROM (
    SELECT r.id, coalesce(substring(e.body FROM '"series":[{]"kind":"([A-Za-z]+)"'), CASE WHEN e.body LIKE '%"cronJob":{%' THEN 'CronJob' ELSE 'Job' END) AS kind
    FROM runs r JOIN events e ON e.seq = r.id
) k WHERE k.id = runs.id AND k.kind <> 'CronJob';

DROP INDEX series_by_state;
DROP INDEX series_to_unlist;
DROP INDEX series_by_age;
ALTER TABLE series RENAME TO series_1;

CREATE TABLE series (
    cluster       TEXT COLLATE "C" NOT NULL,
    namespace     TEXT COLLATE "C" NOT NULL,
    name          TEXT COLLATE "C" NOT NULL,
    kind          TEXT COLLATE "C" NOT NULL,
    state         BIGINT NOT NULL,
    is_known      BOOLEAN NOT NULL,
    is_listed     BOOLEAN NOT NULL,
    unlist_at     BIGINT NOT NULL,
    keep_from     BIGINT NOT NULL,
    active_at     BIGINT NOT NULL,
    last_event_at BIGINT NOT NULL,
    install       TEXT COLLATE "C" NOT NULL,
    rival         TEXT COLLATE "C" NOT NULL,
    shared_at_ms  BIGINT NOT NULL,
    status        TEXT COLLATE "C" NOT NULL,
    past          TEXT COLLATE "C" NOT NULL,
    latest        TEXT COLLATE "C" NOT NULL
);
CREATE UNIQUE INDEX series_by_key ON series (namespace, name, cluster, kind);
CREATE INDEX series_by_state ON series (state, namespace, name, cluster, kind) WHERE is_listed;
CREATE INDEX series_to_unlist ON series (unlist_at) WHERE unlist_at > 0;
CREATE INDEX series_by_age ON series (cluster, keep_from);
CREATE INDEX series_by_install ON series (cluster, install, namespace, name, kind) WHERE is_known;
CREATE INDEX series_by_rival ON series (cluster, rival, namespace, name, kind) WHERE rival <> '';
