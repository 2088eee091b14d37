-- A released migration never changes. The one for SQLite explains the columns.

ALTER TABLE clusters ADD COLUMN records_from BIGINT NOT NULL DEFAULT 0;
UPDATE clusters SET records_from = coalesce((SELECT min(ended_at) FROM runs WHERE cluster = clusters.name AND has_verdict), seen_at);

ALTER TABLE runs ADD COLUMN usual BIGINT NOT NULL DEFAULT -1;
-- Patterns read the cause, because PostgreSQL refuses JSON that has \u0000 in any text.
UPDATE runs SET reason = k.reason FROM (
    SELECT r.id, substring(e.body FROM '"cause":[{]"reason":"([^"\\]*)"') || coalesce(', exit code ' || substring(e.body FROM '"exitCode":(-?[0-9]+)'), '') AS reason
    FROM runs r JOIN events e ON e.seq = CASE r.cause_seq WHEN 0 THEN r.event_seq ELSE r.cause_seq END
    WHERE r.reason NOT IN ('Lost', 'Unrecorded') AND e.body LIKE '%"cause":{%'
) k WHERE k.id = runs.id AND k.reason <> '';
UPDATE runs SET reason = 'Unexplained' WHERE outcome = 'failed' AND reason = '';
CREATE INDEX runs_by_cause ON runs (created_at, id, reason) WHERE reason <> '';
CREATE INDEX runs_long ON runs (ended_at, created_at) WHERE ended_at - created_at > 3600;

ALTER TABLE deliveries ADD COLUMN channel TEXT NOT NULL DEFAULT '';
UPDATE deliveries SET reason = 'earlier trouble of this kind had been reported lately, whatever its cause (repeatAfter)'
WHERE state = 'held' AND reason = 'the same trouble was told less than repeatAfter ago';

DROP INDEX series_by_state;
ALTER TABLE series DROP COLUMN state;
ALTER TABLE series ADD COLUMN states BIGINT NOT NULL DEFAULT 0;
ALTER TABLE series ADD COLUMN sort_key BIGINT NOT NULL DEFAULT 0;
ALTER TABLE series ADD COLUMN alert_id TEXT COLLATE "C" NOT NULL DEFAULT '';
ALTER TABLE series ADD COLUMN is_one_off BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX series_in_order ON series (sort_key, namespace, name, cluster, kind, states, is_one_off) WHERE is_listed;
CREATE INDEX series_one_off ON series (namespace, cluster, sort_key, name, kind, states) WHERE is_one_off;
CREATE INDEX series_by_alert ON series (alert_id) WHERE alert_id <> '';
