--[[
  Writes the final event, and lets the session's and the key's next jobs go.
  args     job, owner, status, retention_ms
  ARGV     2: the final entry
  answers  ended | fenced
]]
--- @include admission
--- @include log
--- @include session
--- @include status
--- @include stop
--- @include hooks
-- Readers of a job that was cancelled by deleting its session get this long to see it end.
local LAST_LOOK_MS = 60000

local job = read_job(args.job)
if not job or job.owner ~= args.owner then return reply('fenced') end
if has_ended(job.status) then return reply('ended') end

set_status(job, args.status)
append_entries(job.id, { ARGV[2] })
if not job.parent then notify(job, redis.call('LLEN', log_key(job.id))) end
for _, action in ipairs(redis.call('HKEYS', actions_key(job.id))) do
  unschedule('lapse:' .. job.id .. ':' .. action)
end
redis.call('DEL', actions_key(job.id))
redis.call('HDEL', job_key(job.id), 'worker', 'strikes')
unschedule('end:' .. job.id)
unschedule('overdue:' .. job.id)
withdraw(job)
cancel_children(job)
redis.call('DEL', children_key(job.id))
local parent = read_job(job.parent or '')
if parent then unblock(parent, job.id) end

local line = session_key(job.session, 'line')
local was_first = redis.call('LINDEX', line, 0) == job.id
redis.call('LREM', line, 1, job.id)
local next_job = read_job(redis.call('LINDEX', line, 0) or '')
if was_first and next_job and not next_job.outcome then make_ready(next_job) else admit(job.key) end

if redis.call('HEXISTS', session_key(job.session), 'retired') == 1 then
  schedule('forget:' .. job.id, now + math.min(LAST_LOOK_MS, args.retention_ms))
  if not next_job then make_due('erase:' .. job.session) end
else
  touch_session(job.session)
  if job.started_at and redis.call('HEXISTS', session_key(job.session), 'distill') == 1 then
    make_due('distill:' .. job.session .. ':' .. job.id)
  end
  schedule('archive:' .. job.id, now)
  schedule('forget:' .. job.id, now + args.retention_ms)
end
return reply('ended')
