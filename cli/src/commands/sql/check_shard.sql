
IF current_setting('server_version_num')::int < 170000 AND current_setting('wal_level') = 'minimal' THEN
  RAISE 'InvalidConfig: before PostgreSQL 17, next_id() needs a wal_level above minimal';
END IF;

SELECT substring(prosrc FROM '^SELECT (\d+)::bigint$') INTO installed
FROM pg_proc WHERE oid = to_regprocedure('{schema}.shard()');
IF installed <> '{shard}' THEN
  RAISE 'InvalidConfig: the schema {schema} mints as shard %, not {shard}', installed
    USING HINT = 'Is this script meant for another database? If not, install it with another --schema.';
ELSIF installed IS NULL THEN
  new_names := new_names || ARRAY['shard', 'next_id'];
END IF;

SELECT min(layout.pronamespace::regnamespace::text) INTO installed
FROM pg_proc AS layout JOIN pg_proc AS shard USING (pronamespace)
WHERE pronamespace <> '{schema}'::regnamespace
  AND layout.proname = 'layout' AND layout.prosrc = $$SELECT '{layout}'$$
  AND shard.proname = 'shard' AND shard.prosrc = 'SELECT {shard}::bigint';
IF installed IS NOT NULL THEN
  RAISE 'InvalidConfig: the schema % already mints as shard {shard}, so the two would repeat IDs', installed
    USING HINT = 'Use its next_id(), or another --shard.';
END IF;

