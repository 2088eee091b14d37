-- A released migration never changes. schema_3.go runs this, and then writes each row of series again.

ALTER TABLE clusters ADD COLUMN records_from INTEGER NOT NULL DEFAULT 0; -- runs that ended earlier were never stored, or may have been pruned
UPDATE clusters SET records_from = coalesce((SELECT min(ended_at) FROM runs WHERE cluster = clusters.name AND has_verdict), seen_at);

ALTER TABLE runs ADD COLUMN usual INTEGER NOT NULL DEFAULT -1; -- for a success, the median duration of those before it, or -1
-- A reason now has the exit code, as in "Error, exit code 1".
UPDATE runs SET reason = k.reason FROM (
    SELECT r.id, (e.body ->> '$.data.cause.reason') || coalesce(', exit code ' || (e.body ->> '$.data.cause.exitCode'), '') AS reason
    FROM runs r CROSS JOIN events e
    WHERE e.seq = CASE r.cause_seq WHEN 0 THEN r.event_seq ELSE r.cause_seq END AND r.reason NOT IN ('Lost', 'Unrecorded') AND e.body LIKE '%"cause":{%'
) k WHERE k.id = runs.id AND k.reason <> '';
UPDATE runs SET reason = 'Unexplained' WHERE outcome = 'failed' AND reason = '';
CREATE INDEX runs_by_cause ON runs (created_at, id, reason) WHERE reason <> '';
CREATE INDEX runs_long ON runs (ended_at, created_at) WHERE ended_at - created_at > 3600;

ALTER TABLE deliveries ADD COLUMN channel TEXT NOT NULL DEFAULT '';
UPDATE deliveries SET reason = 'earlier trouble of this kind had been reported lately, whatever its cause (repeatAfter)'
WHERE state = 'held' AND reason = 'the same trouble was told less than repeatAfter ago';

DROP INDEX series_by_state;
ALTER TABLE series DROP COLUMN state;
ALTER TABLE series ADD COLUMN states INTEGER NOT NULL DEFAULT 0;         -- a bit for each that holds, by its place in the list of states
ALTER TABLE series ADD COLUMN sort_key INTEGER NOT NULL DEFAULT 0;       -- order.go explains it
ALTER TABLE series ADD COLUMN alert_id TEXT NOT NULL DEFAULT '';
ALTER TABLE series ADD COLUMN is_one_off BOOLEAN NOT NULL DEFAULT FALSE; -- it has an alert, and does not recur
CREATE INDEX series_in_order ON series (sort_key, namespace, name, cluster, kind, states, is_one_off, is_listed) WHERE is_listed;
CREATE INDEX series_one_off ON series (namespace, cluster, sort_key, name, kind, states, is_one_off) WHERE is_one_off;
CREATE INDEX series_by_alert ON series (alert_id) WHERE alert_id <> '';
