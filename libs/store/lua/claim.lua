--[[
  Gives a job to the worker that BullMQ delivered it to. Only a later delivery than the last one counts,
  so a worker that froze before its claim cannot take the job back. Finding a holder that never let go
  is a strike; a reply or a tool's result clears them.
  args     job, run, attempt, owner, worker, at, lost (the outcome after the last strike),
           spent (the outcome if the job has not started and its key's daily cap is used up)
  answers  granted view session log | stale | deferred
]]
--- @include admission
--- @include grant
--- @include log
--- @include status
--- @include usage
local LAST_STRIKE = 3
local DEFER_MS = 250

local function count_strikes(job) return select(2, string.gsub(job.strikes or '', '%S+', '')) end

local job = read_job(args.job)
if not job or has_ended(job.status) or tonumber(job.run) ~= args.run then return reply('stale') end
if job.owner == args.owner then return granted(job) end
if args.attempt <= tonumber(job.attempt) then return reply('stale') end

if job.owner then
  job.strikes = (job.strikes or '') .. job.owner .. ' '
  redis.call('HSET', job_key(job.id), 'strikes', job.strikes, 'resume', 'worker_lost')
  nudge(job.id)
end

if not job.started_at and is_spent(job.key) then redis.call('HSETNX', job_key(job.id), 'outcome', args.spent) end

local strikes = count_strikes(job)
if strikes >= LAST_STRIKE then
  redis.call('HSETNX', job_key(job.id), 'outcome', args.lost)
elseif strikes == LAST_STRIKE - 1 and not job.outcome and not job.cancel then
  -- One suspect to a worker, or the job that kills it would take its neighbours' last chance too.
  local suspect_key = 'errand:suspect:' .. args.worker
  local other = read_job(redis.call('GET', suspect_key) or '')
  if other and other.id ~= job.id and other.worker == args.worker and count_strikes(other) >= strikes then
    next_run(job)
    schedule(enqueue_task(job, 'front'), now + DEFER_MS)
    return reply('deferred')
  end
  redis.call('SET', suspect_key, job.id, 'EX', 86400)
end

take(job)
redis.call('HSET', job_key(job.id), 'attempt', args.attempt, 'worker', args.worker)
redis.call('HSETNX', job_key(job.id), 'started_at', args.at)
set_status(job, 'running')
unschedule(enqueue_task(job, 'front'))
unschedule(enqueue_task(job, 'back'))
unschedule('overdue:' .. job.id)
end_offer(job)
admit(job.key)
return granted(job)
