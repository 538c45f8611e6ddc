SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA asyncsched;
CREATE FUNCTION asyncsched.hold_node(text, text, bigint, boolean) RETURNS boolean
    LANGUAGE plpgsql
    AS $_$
    BEGIN
        PERFORM CASE WHEN $4 THEN pg_advisory_xact_lock_shared($3) ELSE pg_advisory_xact_lock($3) END;
        RETURN EXISTS (SELECT FROM "asyncsched".nodes WHERE scheduler = $1 AND id = $2);
    END $_$;
CREATE FUNCTION asyncsched.tell_time() RETURNS void
    LANGUAGE plpgsql
    AS $$
    BEGIN
        RAISE INFO 'asyncsched time %', floor(extract(epoch FROM clock_timestamp()) * 1000000)::bigint;
    END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE asyncsched.nodes (
    scheduler text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    host text NOT NULL,
    pid bigint NOT NULL,
    lease bigint NOT NULL,
    started_at bigint NOT NULL,
    seen_at bigint NOT NULL,
    beats bigint NOT NULL,
    manifest text
);
CREATE TABLE asyncsched.notes (
    scheduler text NOT NULL COLLATE pg_catalog."C",
    topic text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    text text NOT NULL
);
CREATE TABLE asyncsched.runs (
    generation bigint NOT NULL,
    scheduled_at bigint NOT NULL,
    previous_at bigint,
    missed_since bigint,
    started_at bigint,
    finished_at bigint,
    due bigint,
    shelf integer NOT NULL,
    attempt integer NOT NULL,
    failures integer NOT NULL,
    crashes integer NOT NULL,
    closes boolean NOT NULL,
    plain boolean NOT NULL,
    recover boolean NOT NULL,
    cancelling boolean NOT NULL,
    visible boolean NOT NULL,
    address text NOT NULL COLLATE pg_catalog."C",
    scheduler text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    job text NOT NULL COLLATE pg_catalog."C",
    key text COLLATE pg_catalog."C",
    schedule_id text COLLATE pg_catalog."C",
    lane text COLLATE pg_catalog."C",
    cause text NOT NULL,
    status text NOT NULL,
    node text,
    options text NOT NULL,
    origin text,
    earlier text,
    error text,
    result text,
    data text
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='2000');
CREATE TABLE asyncsched.schedules (
    anchor bigint NOT NULL,
    generation bigint NOT NULL,
    slot bigint,
    due bigint,
    last_at bigint,
    paused boolean NOT NULL,
    visible boolean NOT NULL,
    address text NOT NULL COLLATE pg_catalog."C",
    scheduler text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    job text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    lane text NOT NULL COLLATE pg_catalog."C",
    fault text,
    group_name text COLLATE pg_catalog."C",
    calendar_name text COLLATE pg_catalog."C",
    search text NOT NULL COLLATE pg_catalog."C",
    options text NOT NULL,
    trigger text NOT NULL,
    declaration text,
    origin text,
    state text,
    data text
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='2000');
CREATE TABLE asyncsched.store_format (
    version integer NOT NULL,
    identity uuid NOT NULL
);
INSERT INTO asyncsched.nodes VALUES ('default', 'a75e51f9ed0c', 'host', 4204, 86400000000, 1799020800000000, 1799064000000000, 5, '081df473b34b5025');
INSERT INTO asyncsched.notes VALUES ('default', 'job', 'retired', '{}');
INSERT INTO asyncsched.notes VALUES ('default', 'calendar', 'annual', '{"days":["01-05","12-25"],"type":"annual"}');
INSERT INTO asyncsched.notes VALUES ('default', 'calendar', 'combined', '{"calendars":[{"days":["SAT","SUN"],"type":"weekly"},{"calendar":{"end":"18:00","start":"08:00","type":"daily"},"type":"inverted"}],"type":"union"}');
INSERT INTO asyncsched.notes VALUES ('default', 'calendar', 'cron', '{"expression":"* * * ? * TUE","type":"cron"}');
INSERT INTO asyncsched.notes VALUES ('default', 'calendar', 'daily', '{"end":"06:00","start":"22:00","type":"daily"}');
INSERT INTO asyncsched.notes VALUES ('default', 'calendar', 'holiday', '{"dates":["2027-01-05"],"timezone":"Asia/Tokyo","type":"holiday"}');
INSERT INTO asyncsched.notes VALUES ('default', 'calendar', 'monthly', '{"days":[5,-1],"type":"monthly"}');
INSERT INTO asyncsched.notes VALUES ('default', 'calendar', 'own', '{"type":"engine_test_odd_days"}');
INSERT INTO asyncsched.notes VALUES ('default', 'calendar', 'public', '{"country":"DE","subdivision":"BY","type":"public_holidays"}');
INSERT INTO asyncsched.notes VALUES ('default', 'calendar', 'weekly', '{"days":["TUE"],"type":"weekly"}');
INSERT INTO asyncsched.notes VALUES ('default', 'declared calendar', 'monthly', '{"versions":["e1c809c7e1ee7675"],"applied":"e1c809c7e1ee7675","trigger":null,"zone":null,"former_ids":[]}');
INSERT INTO asyncsched.notes VALUES ('default', 'summary', 'clock', '[0, 1799020800000000]');
INSERT INTO asyncsched.notes VALUES ('default', 'manifest', '081df473b34b5025', '[{"declared":"{}","everywhere":"{\"per\":\"process\"}","failing":"{}","fragile":"{}","hung":"{}","plain":"{}","retried":"{}","slow":"{}"},{"declared":["declared","{\"expression\":\"0 12 * * *\",\"type\":\"cron\"}","{\"zone\":\"Europe/Berlin\"}",null,false,[]],"everywhere":["everywhere","{\"expression\":\"0 13 * * *\",\"type\":\"cron\"}","{\"per\":\"process\",\"zone\":\"Europe/Berlin\"}",null,false,[]]},{"annual":"{\"days\":[\"01-05\",\"12-25\"],\"type\":\"annual\"}","combined":"{\"calendars\":[{\"days\":[\"SAT\",\"SUN\"],\"type\":\"weekly\"},{\"calendar\":{\"end\":\"18:00\",\"start\":\"08:00\",\"type\":\"daily\"},\"type\":\"inverted\"}],\"type\":\"union\"}","cron":"{\"expression\":\"* * * ? * TUE\",\"type\":\"cron\"}","daily":"{\"end\":\"06:00\",\"start\":\"22:00\",\"type\":\"daily\"}","holiday":"{\"dates\":[\"2027-01-05\"],\"timezone\":\"Asia/Tokyo\",\"type\":\"holiday\"}","monthly":"{\"days\":[5,-1],\"type\":\"monthly\"}","own":"{\"type\":\"engine_test_odd_days\"}","public":"{\"country\":\"DE\",\"subdivision\":\"BY\",\"type\":\"public_holidays\"}","weekly":"{\"days\":[\"TUE\"],\"type\":\"weekly\"}"}]');
INSERT INTO asyncsched.notes VALUES ('default', 'job', 'declared', '{}');
INSERT INTO asyncsched.notes VALUES ('default', 'job', 'everywhere', '{"per":"process"}');
INSERT INTO asyncsched.notes VALUES ('default', 'job', 'failing', '{}');
INSERT INTO asyncsched.notes VALUES ('default', 'job', 'fragile', '{}');
INSERT INTO asyncsched.notes VALUES ('default', 'job', 'hung', '{}');
INSERT INTO asyncsched.notes VALUES ('default', 'job', 'plain', '{}');
INSERT INTO asyncsched.notes VALUES ('default', 'job', 'retried', '{}');
INSERT INTO asyncsched.notes VALUES ('default', 'job', 'slow', '{}');
INSERT INTO asyncsched.notes VALUES ('default', 'summary', 'known jobs', '["declared", "everywhere", "failing", "fragile", "hung", "plain", "retried", "slow"]');
INSERT INTO asyncsched.notes VALUES ('default', 'declared calendar', 'annual', '{"versions":["c5d03b4346492ad6"],"applied":"c5d03b4346492ad6","trigger":null,"zone":null,"former_ids":[]}');
INSERT INTO asyncsched.notes VALUES ('default', 'declared calendar', 'combined', '{"versions":["f34f6d02f50973c6"],"applied":"f34f6d02f50973c6","trigger":null,"zone":null,"former_ids":[]}');
INSERT INTO asyncsched.notes VALUES ('default', 'declared calendar', 'cron', '{"versions":["1ff12620a4f87a04"],"applied":"1ff12620a4f87a04","trigger":null,"zone":null,"former_ids":[]}');
INSERT INTO asyncsched.notes VALUES ('default', 'declared calendar', 'daily', '{"versions":["273d9d1fa4006d1a"],"applied":"273d9d1fa4006d1a","trigger":null,"zone":null,"former_ids":[]}');
INSERT INTO asyncsched.notes VALUES ('default', 'declared calendar', 'holiday', '{"versions":["aef6d9355e4ac2c8"],"applied":"aef6d9355e4ac2c8","trigger":null,"zone":null,"former_ids":[]}');
INSERT INTO asyncsched.notes VALUES ('default', 'declared calendar', 'own', '{"versions":["0c5530c360f72eef"],"applied":"0c5530c360f72eef","trigger":null,"zone":null,"former_ids":[]}');
INSERT INTO asyncsched.notes VALUES ('default', 'declared calendar', 'public', '{"versions":["7f0c8c237530f2c7"],"applied":"7f0c8c237530f2c7","trigger":null,"zone":null,"former_ids":[]}');
INSERT INTO asyncsched.notes VALUES ('default', 'declared calendar', 'weekly', '{"versions":["51c300b103b6417e"],"applied":"51c300b103b6417e","trigger":null,"zone":null,"former_ids":[]}');
INSERT INTO asyncsched.runs VALUES (0, 1799020800000000, NULL, NULL, 1799020800000000, 1799020800000000, NULL, 4, 1, 0, 0, false, false, false, false, true, 'default0664332bba4000f650be401000001', 'default', '0664332bba4000f650be401000001', 'fragile', NULL, NULL, NULL, 'manual', 'interrupted', '80d6e4784c4d', '{"zone":"Europe/Berlin"}', NULL, NULL, 'its scheduler shut down', NULL, NULL);
INSERT INTO asyncsched.runs VALUES (4201525694281009803, 1799020800000000, NULL, NULL, 1799020800000000, 1799020800000000, NULL, 5, 1, 1, 0, true, true, true, false, true, 'default0664332bba4000cf0ed4511000001', 'default', '0664332bba4000cf0ed4511000001', 'failing', 'failing', 'failing', NULL, 'one_off', 'failed', 'a75e51f9ed0c', '{"zone":"Europe/Berlin"}', NULL, NULL, 'RuntimeError: attempt 1 went wrong
', NULL, '{"order":1}');
INSERT INTO asyncsched.runs VALUES (4201525694281009807, 1799017200000000, NULL, 1799017200000000, NULL, 1799020800000000, NULL, 4, 0, 0, 0, true, true, true, false, true, 'default0664332bba4001cf0ed4511000001', 'default', '0664332bba4001cf0ed4511000001', 'plain', 'missed', 'missed', NULL, 'one_off', 'missed', NULL, '{"misfire":"skip","zone":"Europe/Berlin"}', NULL, NULL, 'later than misfire_grace', NULL, NULL);
INSERT INTO asyncsched.runs VALUES (4201525694281009806, 1799020800000000, NULL, NULL, 1799020800000000, 1799020800000000, NULL, 2, 1, 0, 0, true, true, true, false, true, 'default0664332bba4001cf0ed4511000002', 'default', '0664332bba4001cf0ed4511000002', 'plain', 'vetoed', 'vetoed', NULL, 'one_off', 'vetoed', 'a75e51f9ed0c', '{"zone":"Europe/Berlin"}', NULL, NULL, 'not today', NULL, NULL);
INSERT INTO asyncsched.runs VALUES (4201525694281009804, 1799020800000000, NULL, NULL, 1799020800000000, NULL, 1799107200000000, 1, 1, 1, 0, true, true, true, false, true, 'default0664332bba4001cf0ed4511000003', 'default', '0664332bba4001cf0ed4511000003', 'retried', 'retried', 'retried', 'r0retried', 'one_off', 'pending', 'a75e51f9ed0c', '{"zone":"Europe/Berlin"}', NULL, '[[1, "failed", "a75e51f9ed0c", 1799020800000000, 1799020800000000, "RuntimeError: attempt 1 went wrong"]]', 'RuntimeError: attempt 1 went wrong
', NULL, '{"order":1}');
INSERT INTO asyncsched.runs VALUES (4201525694281009808, 1799020800000000, NULL, NULL, 1799020800000000, NULL, NULL, 0, 1, 0, 0, false, false, true, false, true, 'default0664332bba4001cf0ed4511000005', 'default', '0664332bba4001cf0ed4511000005', 'slow', 'slow', 'slow', NULL, 'recurring', 'running', 'a75e51f9ed0c', '{"zone":"Europe/Berlin"}', NULL, NULL, NULL, NULL, NULL);
INSERT INTO asyncsched.runs VALUES (4201525694281009808, 1799020800000000, 1799020800000000, NULL, NULL, NULL, NULL, 1, 0, 0, 0, false, false, true, false, true, 'default0664332bba4002cf0ed4511000001', 'default', '0664332bba4002cf0ed4511000001', 'slow', 'slow', 'slow', NULL, 'manual', 'pending', NULL, '{"zone":"Europe/Berlin"}', NULL, NULL, NULL, NULL, NULL);
INSERT INTO asyncsched.runs VALUES (4201525694281009808, 1799020800000000, 1799020800000000, NULL, NULL, 1799020800000000, NULL, 4, 0, 0, 0, false, false, true, false, true, 'default0664332bba4003cf0ed4511000001', 'default', '0664332bba4003cf0ed4511000001', 'slow', 'slow', 'slow', NULL, 'manual', 'cancelled', NULL, '{"zone":"Europe/Berlin"}', NULL, NULL, 'cancelled by cancel_run', NULL, NULL);
INSERT INTO asyncsched.runs VALUES (4201525694281009805, 1799020800000000, NULL, NULL, 1799020800000000, 1799020801000000, NULL, 5, 1, 1, 0, true, true, true, false, true, 'default0664332bba4001cf0ed4511000004', 'default', '0664332bba4001cf0ed4511000004', 'hung', 'hung', 'hung', NULL, 'one_off', 'timed_out', 'a75e51f9ed0c', '{"zone":"Europe/Berlin"}', NULL, NULL, 'TimeoutError: the job took longer than its 1 s
', NULL, '{"order":1}');
INSERT INTO asyncsched.runs VALUES (4201525694281009808, 1799049600000000, 1799020800000000, NULL, NULL, 1799049600000000, NULL, 2, 0, 0, 0, false, true, true, false, true, 'default066439e0576000cf0ed4511000001', 'default', '066439e0576000cf0ed4511000001', 'slow', 'slow', 'slow', NULL, 'recurring', 'skipped', NULL, '{"zone":"Europe/Berlin"}', NULL, NULL, 'run 0664332bba4001cf0ed4511000005 had not ended', NULL, NULL);
INSERT INTO asyncsched.runs VALUES (2443565901611618991, 1799056800000000, NULL, NULL, 1799056800000000, 1799056800000000, NULL, 2, 1, 0, 0, false, true, true, false, true, 'default06643b8d7ea800cf0ed4511000001', 'default', '06643b8d7ea800cf0ed4511000001', 'declared', 'declared', 'declared', NULL, 'recurring', 'succeeded', 'a75e51f9ed0c', '{"zone":"Europe/Berlin"}', NULL, NULL, NULL, '{"rows":3}', NULL);
INSERT INTO asyncsched.runs VALUES (2443565901611618991, 1799064000000000, NULL, NULL, 1799064000000000, 1799064000000000, NULL, 2, 1, 0, 0, false, true, false, false, true, 'default06643d3aa5f000cf0ed4511000001', 'default', '06643d3aa5f000cf0ed4511000001', 'everywhere', 'everywherea75e51f9ed0c', 'everywhere', NULL, 'recurring', 'succeeded', 'a75e51f9ed0c', '{"per":"process","zone":"Europe/Berlin"}', NULL, NULL, NULL, '{"rows":3}', NULL);
INSERT INTO asyncsched.schedules VALUES (1799020800000000, 2443565901611618991, 1799064000000000, NULL, NULL, false, true, 'defaulteverywhere', 'default', 'everywhere', 'everywhere', 'declared', 's0081df473b34b5025everywhere', NULL, NULL, NULL, 'everywhereeverywhere', '{"per":"process","zone":"Europe/Berlin"}', '{"expression":"0 13 * * *","type":"cron"}', '{"versions":["2891e99834d32693"],"applied":"2891e99834d32693","trigger":"{\"expression\":\"0 13 * * *\",\"type\":\"cron\"}","zone":"Europe/Berlin","former_ids":[]}', NULL, NULL, NULL);
INSERT INTO asyncsched.schedules VALUES (1799020800000000, 2443565901611618991, 1799028000000000, NULL, NULL, false, true, 'defaultretired', 'default', 'retired', 'retired', 'orphan', 's04a831e6e3d8de2abretired', NULL, NULL, NULL, 'retiredretired', '{"zone":"Europe/Berlin"}', '{"expression":"0 3 * * *","type":"cron"}', '{"versions":["711113185dad42eb"],"applied":"711113185dad42eb","trigger":"{\"expression\":\"0 3 * * *\",\"type\":\"cron\"}","zone":"Europe/Berlin","former_ids":[]}', NULL, NULL, NULL);
INSERT INTO asyncsched.schedules VALUES (1799193600000000, 4201525694281009779, 1799193600000000, 1799193600000000, NULL, false, true, 'defaultonce', 'default', 'once', 'plain', 'dynamic', 's0plain', NULL, NULL, NULL, 'onceplain', '{"zone":"Europe/Berlin"}', '{"type":"once"}', NULL, NULL, NULL, '{"kind":"once","text":"größe 大"}');
INSERT INTO asyncsched.schedules VALUES (1799107200000000, 4201525694281009780, 1799107200000000, 1799107200000000, NULL, false, true, 'defaultinterval', 'default', 'interval', 'plain', 'dynamic', 's0plain', NULL, NULL, NULL, 'intervalplain', '{"zone":"Europe/Berlin"}', '{"days":1,"repeat_count":3,"start":"2027-01-05T00:00:00+00:00","type":"interval"}', NULL, NULL, NULL, '{"kind":"interval","text":"größe 大"}');
INSERT INTO asyncsched.schedules VALUES (1799107200000000, 4201525694281009781, 1799107200000000, 1799107200000000, NULL, false, true, 'defaultdelay', 'default', 'delay', 'plain', 'dynamic', 's0plain', NULL, NULL, NULL, 'delayplain', '{"zone":"Europe/Berlin"}', '{"duration":172800,"start":"2027-01-05T00:00:00+00:00","type":"delay"}', NULL, NULL, NULL, '{"kind":"delay","text":"größe 大"}');
INSERT INTO asyncsched.schedules VALUES (1799020800000000, 4201525694281009782, 1801235700000000, 1801235700000000, NULL, false, true, 'defaultquartz', 'default', 'quartz', 'plain', 'dynamic', 's0plain', NULL, NULL, NULL, 'quartzplain', '{"zone":"America/New_York"}', '{"expression":"0 15 10 ? * 6L","timezone":"America/New_York","type":"cron"}', NULL, NULL, NULL, '{"kind":"quartz","text":"größe 大"}');
INSERT INTO asyncsched.schedules VALUES (1799020800000000, 4201525694281009783, 1799224440000000, 1799224440000000, NULL, false, true, 'defaultcrontab', 'default', 'crontab', 'plain', 'dynamic', 's0plain', NULL, NULL, NULL, 'crontabplain', '{"zone":"Europe/Berlin"}', '{"expression":"H 9 * * 3","type":"cron"}', NULL, NULL, NULL, '{"kind":"crontab","text":"größe 大"}');
INSERT INTO asyncsched.schedules VALUES (1799020800000000, 4201525694281009784, 1799280000000000, 1799280000000000, NULL, false, true, 'defaultcalendar interval', 'default', 'calendar interval', 'plain', 'dynamic', 's0plain', NULL, NULL, NULL, 'calendar intervalplain', '{"zone":"Europe/Berlin"}', '{"months":1,"start":"2027-01-07T00:00:00+00:00","type":"calendar_interval"}', NULL, NULL, NULL, '{"kind":"calendar interval","text":"größe 大"}');
INSERT INTO asyncsched.schedules VALUES (1799020800000000, 4201525694281009785, 1799395200000000, 1799395200000000, NULL, false, true, 'defaultdaily window', 'default', 'daily window', 'plain', 'dynamic', 's0plain', NULL, NULL, NULL, 'daily windowplain', '{"zone":"Europe/Berlin"}', '{"closes":"17:00","days":["FRI"],"every":14400,"opens":"09:00","type":"daily_window"}', NULL, NULL, NULL, '{"kind":"daily window","text":"größe 大"}');
INSERT INTO asyncsched.schedules VALUES (1799020800000000, 4201525694281009786, 1801238400000000, 1801238400000000, NULL, false, true, 'defaultbusiness day', 'default', 'business day', 'plain', 'dynamic', 's0plain', NULL, NULL, NULL, 'business dayplain', '{"zone":"Europe/Berlin"}', '{"at":"17:00","calendar":{"country":"DE","type":"public_holidays"},"n":-1,"type":"business_day"}', NULL, NULL, NULL, '{"kind":"business day","text":"größe 大"}');
INSERT INTO asyncsched.schedules VALUES (1799020800000000, 4201525694281009787, 1799737200000000, 1799737200000000, NULL, false, true, 'defaultrrule', 'default', 'rrule', 'plain', 'dynamic', 's0plain', NULL, NULL, NULL, 'rruleplain', '{"zone":"Europe/Berlin"}', '{"text":"FREQ=MONTHLY;BYDAY=2TU;BYHOUR=8","type":"rrule"}', NULL, NULL, NULL, '{"kind":"rrule","text":"größe 大"}');
INSERT INTO asyncsched.schedules VALUES (1799020800000000, 4201525694281009788, 1799798400000000, 1799798400000000, NULL, false, true, 'defaultany of', 'default', 'any of', 'plain', 'dynamic', 's0plain', NULL, NULL, NULL, 'any ofplain', '{"zone":"Europe/Berlin"}', '{"triggers":[{"expression":"0 7 20 * *","type":"cron"},{"at":"2027-01-13T00:00:00+00:00","type":"once"}],"type":"any_of"}', NULL, NULL, NULL, '{"kind":"any of","text":"größe 大"}');
INSERT INTO asyncsched.schedules VALUES (1799280000000000, 4201525694281009789, 1799280000000000, 1799280000000000, NULL, false, true, 'defaultpostponed', 'default', 'postponed', 'plain', 'dynamic', 's0plain', NULL, NULL, NULL, 'postponedplain', '{"zone":"Europe/Berlin"}', '{"delay":259200,"trigger":{"days":7,"type":"interval"},"type":"postponed"}', NULL, NULL, NULL, '{"kind":"postponed","text":"größe 大"}');
INSERT INTO asyncsched.schedules VALUES (1799020800000000, 4201525694281009790, 1799366400000000, 1799366400000000, NULL, false, true, 'defaultown', 'default', 'own', 'plain', 'dynamic', 's0plain', NULL, NULL, NULL, 'ownplain', '{"zone":"Europe/Berlin"}', '{"moments":["2027-01-08T00:00:00Z","2027-01-09T00:00:00Z"],"type":"engine_test_tides"}', NULL, NULL, NULL, '{"kind":"own","text":"größe 大"}');
INSERT INTO asyncsched.schedules VALUES (1799020800000000, 4201525694281009791, 1799074800000000, 1799074800000000, NULL, false, true, 'defaultcalendar/annual', 'default', 'calendar/annual', 'plain', 'dynamic', 's0plain', NULL, NULL, 'annual', 'calendar/annualplain', '{"calendar":"annual","zone":"Europe/Berlin"}', '{"expression":"0 16 * * *","type":"cron"}', NULL, NULL, NULL, NULL);
INSERT INTO asyncsched.schedules VALUES (1799020800000000, 4201525694281009792, 1799161200000000, 1799161200000000, NULL, false, true, 'defaultcalendar/holiday', 'default', 'calendar/holiday', 'plain', 'dynamic', 's0plain', NULL, NULL, 'holiday', 'calendar/holidayplain', '{"calendar":"holiday","zone":"Europe/Berlin"}', '{"expression":"0 16 * * *","type":"cron"}', NULL, NULL, NULL, NULL);
INSERT INTO asyncsched.schedules VALUES (1799020800000000, 4201525694281009793, 1799074800000000, 1799074800000000, NULL, false, true, 'defaultcalendar/weekly', 'default', 'calendar/weekly', 'plain', 'dynamic', 's0plain', NULL, NULL, 'weekly', 'calendar/weeklyplain', '{"calendar":"weekly","zone":"Europe/Berlin"}', '{"expression":"0 16 * * *","type":"cron"}', NULL, NULL, NULL, NULL);
INSERT INTO asyncsched.schedules VALUES (1799020800000000, 4201525694281009794, 1799074800000000, 1799074800000000, NULL, false, true, 'defaultcalendar/monthly', 'default', 'calendar/monthly', 'plain', 'dynamic', 's0plain', NULL, NULL, 'monthly', 'calendar/monthlyplain', '{"calendar":"monthly","zone":"Europe/Berlin"}', '{"expression":"0 16 * * *","type":"cron"}', NULL, NULL, NULL, NULL);
INSERT INTO asyncsched.schedules VALUES (1799020800000000, 4201525694281009795, 1799074800000000, 1799074800000000, NULL, false, true, 'defaultcalendar/daily', 'default', 'calendar/daily', 'plain', 'dynamic', 's0plain', NULL, NULL, 'daily', 'calendar/dailyplain', '{"calendar":"daily","zone":"Europe/Berlin"}', '{"expression":"0 16 * * *","type":"cron"}', NULL, NULL, NULL, NULL);
INSERT INTO asyncsched.schedules VALUES (1799020800000000, 4201525694281009796, 1799074800000000, 1799074800000000, NULL, false, true, 'defaultcalendar/cron', 'default', 'calendar/cron', 'plain', 'dynamic', 's0plain', NULL, NULL, 'cron', 'calendar/cronplain', '{"calendar":"cron","zone":"Europe/Berlin"}', '{"expression":"0 16 * * *","type":"cron"}', NULL, NULL, NULL, NULL);
INSERT INTO asyncsched.schedules VALUES (1799020800000000, 2443565901611618991, 1799143200000000, 1799143200000000, 1799056800000000, false, true, 'defaultdeclared', 'default', 'declared', 'declared', 'declared', 's0081df473b34b5025declared', NULL, NULL, NULL, 'declareddeclared', '{"zone":"Europe/Berlin"}', '{"expression":"0 11 * * *","type":"cron"}', '{"versions":["8813564c92794ee2"],"applied":"8813564c92794ee2","trigger":"{\"expression\":\"0 12 * * *\",\"type\":\"cron\"}","zone":"Europe/Berlin","former_ids":[]}', NULL, '{"runs":1}', NULL);
INSERT INTO asyncsched.schedules VALUES (1799020800000000, 2443565901611618991, 1799150400000000, 1799150400000000, 1799064000000000, false, true, 'defaulteverywherea75e51f9ed0c', 'default', 'everywherea75e51f9ed0c', 'everywhere', 'copy', 's0a75e51f9ed0ceverywhere', NULL, NULL, NULL, 'everywherea75e51f9ed0ceverywhere', '{"per":"process","zone":"Europe/Berlin"}', '{"expression":"0 13 * * *","type":"cron"}', NULL, NULL, NULL, NULL);
INSERT INTO asyncsched.schedules VALUES (1799020800000000, 4201525694281009797, 1799074800000000, 1799074800000000, NULL, false, true, 'defaultcalendar/public', 'default', 'calendar/public', 'plain', 'dynamic', 's0plain', NULL, NULL, 'public', 'calendar/publicplain', '{"calendar":"public","zone":"Europe/Berlin"}', '{"expression":"0 16 * * *","type":"cron"}', NULL, NULL, NULL, NULL);
INSERT INTO asyncsched.schedules VALUES (1799020800000000, 4201525694281009798, 1799074800000000, 1799074800000000, NULL, false, true, 'defaultcalendar/combined', 'default', 'calendar/combined', 'plain', 'dynamic', 's0plain', NULL, NULL, 'combined', 'calendar/combinedplain', '{"calendar":"combined","zone":"Europe/Berlin"}', '{"expression":"0 16 * * *","type":"cron"}', NULL, NULL, NULL, NULL);
INSERT INTO asyncsched.schedules VALUES (1799020800000000, 4201525694281009799, 1799074800000000, 1799074800000000, NULL, false, true, 'defaultcalendar/own', 'default', 'calendar/own', 'plain', 'dynamic', 's0plain', NULL, NULL, 'own', 'calendar/ownplain', '{"calendar":"own","zone":"Europe/Berlin"}', '{"expression":"0 16 * * *","type":"cron"}', NULL, NULL, NULL, NULL);
INSERT INTO asyncsched.schedules VALUES (1799020800000000, 4201525694281009800, 1799071200000000, 1799071215572453, NULL, false, true, 'defaultoptions', 'default', 'options', 'plain', 'dynamic', 's7plain', NULL, 'g', NULL, 'optionsplaingall', '{"calendar":{"calendars":[{"days":["SAT","SUN"],"type":"weekly"},{"calendar":{"end":"18:00","start":"08:00","type":"daily"},"type":"inverted"}],"type":"union"},"group":"g","jitter":30000000,"managed":{"can_disable":true,"can_run_adhoc":true,"editable":false,"keeping_history":true},"misfire":"all","overlap":"queue","priority":7,"title":"All","zone":"Europe/Berlin"}', '{"expression":"0 15 * * *","type":"cron"}', NULL, NULL, NULL, NULL);
INSERT INTO asyncsched.schedules VALUES (1799193600000000, 4201525694281009801, 1799193600000000, NULL, NULL, false, false, 'defaulteach process', 'default', 'each process', 'plain', 'template', 's0plain', NULL, NULL, NULL, 'each processplain', '{"managed":null,"per":"process","zone":"Europe/Berlin"}', '{"type":"once"}', NULL, NULL, NULL, NULL);
INSERT INTO asyncsched.schedules VALUES (1799193600000000, 4201525694281009801, 1799193600000000, 1799193600000000, NULL, false, false, 'defaulteach processa75e51f9ed0c', 'default', 'each processa75e51f9ed0c', 'plain', 'copy', 's0a75e51f9ed0cplain', NULL, NULL, NULL, 'each processa75e51f9ed0cplain', '{"managed":null,"per":"process","zone":"Europe/Berlin"}', '{"type":"once"}', NULL, NULL, NULL, NULL);
INSERT INTO asyncsched.schedules VALUES (1799020800000000, 4201525694281009802, 1799107200000000, NULL, NULL, true, true, 'defaultpaused', 'default', 'paused', 'plain', 'dynamic', 's0plain', NULL, NULL, NULL, 'pausedplain', '{"zone":"Europe/Berlin"}', '{"expression":"0 1 * * *","type":"cron"}', NULL, NULL, NULL, NULL);
INSERT INTO asyncsched.schedules VALUES (1799020800000000, 4201525694281009804, NULL, NULL, 1799020800000000, false, true, 'defaultretried', 'default', 'retried', 'retried', 'dynamic', 's0retried', NULL, NULL, NULL, 'retriedretried', '{"zone":"Europe/Berlin"}', '{"type":"once"}', NULL, NULL, NULL, '{"order":1}');
INSERT INTO asyncsched.schedules VALUES (1799020800000000, 4201525694281009808, 1799078400000000, 1799078400000000, 1799020800000000, false, true, 'defaultslow', 'default', 'slow', 'slow', 'dynamic', 's0slow', NULL, NULL, NULL, 'slowslow', '{"zone":"Europe/Berlin"}', '{"hours":8,"repeat_count":3,"type":"interval"}', NULL, NULL, NULL, NULL);
INSERT INTO asyncsched.store_format VALUES (1, '1b1f8337-faa6-4af1-858f-7b5561d095af');
ALTER TABLE ONLY asyncsched.nodes
    ADD CONSTRAINT nodes_pkey PRIMARY KEY (scheduler, id);
ALTER TABLE ONLY asyncsched.notes
    ADD CONSTRAINT notes_pkey PRIMARY KEY (scheduler, topic, name);
ALTER TABLE ONLY asyncsched.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (address);
ALTER TABLE ONLY asyncsched.schedules
    ADD CONSTRAINT schedules_pkey PRIMARY KEY (address);
ALTER TABLE ONLY asyncsched.store_format
    ADD CONSTRAINT store_format_pkey PRIMARY KEY (identity);
CREATE INDEX runs_cancelling ON asyncsched.runs USING btree (scheduler, id) WHERE cancelling;
CREATE INDEX runs_due ON asyncsched.runs USING btree (scheduler, lane, due) WHERE (due IS NOT NULL);
CREATE INDEX runs_schedule ON asyncsched.runs USING btree (schedule_id, scheduler, (
CASE
    WHEN (shelf > 1) THEN 2
    WHEN ((shelf = 1) AND (due IS NULL)) THEN 1
    ELSE 0
END), id) WHERE (schedule_id IS NOT NULL);
CREATE INDEX runs_shelf ON asyncsched.runs USING btree (shelf, scheduler, job, id) WHERE (job <> ''::text);
CREATE INDEX schedules_due ON asyncsched.schedules USING btree (scheduler, lane, due) WHERE (due IS NOT NULL);
CREATE INDEX schedules_fault ON asyncsched.schedules USING btree (scheduler, id) WHERE (fault IS NOT NULL);
CREATE INDEX schedules_group ON asyncsched.schedules USING btree (scheduler, group_name, id) WHERE (group_name IS NOT NULL);
CREATE INDEX schedules_kind ON asyncsched.schedules USING btree (scheduler, id) WHERE (kind <> 'dynamic'::text);
