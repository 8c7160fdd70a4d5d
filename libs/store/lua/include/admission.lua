--[[
  The one place where a job gets into BullMQ. The first job of each session's line is `ready`. While
  the workers are full, a key has one job `offered` in BullMQ's waiting list, so keys take turns however
  much they queue.
]]
--- @include status

local MAX_OFFERS = 16

local function worker_slots()
  local total = 0
  for _, worker in ipairs(redis.call('ZRANGEBYSCORE', 'errand:workers', now, '+inf')) do
    total = total + tonumber(string.match(worker, '^(%d+):'))
  end
  return total
end

local function has_room(key)
  local cap = redis.call('HGET', 'errand:caps', key)
  if cap == 'all' then return true end
  if cap == 'share' then cap = math.max(1, math.floor(worker_slots() * 3 / 4)) end
  return redis.call('SCARD', api_key(key, 'slots')) < tonumber(cap)
end

-- An offer takes several trips to Redis, so one at a time would leave free slots idle.
local function may_offer(key)
  local offers = redis.call('SCARD', api_key(key, 'offered'))
  if offers == 0 or offers >= MAX_OFFERS then return offers == 0 end
  local free = worker_slots() - tonumber(redis.call('HGET', 'errand:counts', 'running') or 0)
  return (offers + 1) * redis.call('SCARD', 'errand:offering') <= free
end

-- A key with nothing running may pass the others, as long as each of them has something running.
local function goes_first(key)
  if redis.call('SCARD', api_key(key, 'slots')) > 0 then return false end
  for _, other in ipairs(redis.call('SMEMBERS', 'errand:offering')) do
    local offers = redis.call('SCARD', api_key(other, 'offered'))
    if redis.call('SCARD', api_key(other, 'slots')) <= offers then return false end
  end
  return true
end

-- Starts a new run of the job. BullMQ's deliveries of earlier runs are refused from here on.
local function next_run(job)
  unschedule('enqueue:' .. job.id .. ':' .. job.run .. ':front')
  unschedule('enqueue:' .. job.id .. ':' .. job.run .. ':back')
  job.run = redis.call('HINCRBY', job_key(job.id), 'run', 1)
  redis.call('HSET', job_key(job.id), 'attempt', 0)
  redis.call('HDEL', job_key(job.id), 'owner', 'worker')
  job.owner = nil
end

local function enqueue_task(job, place) return 'enqueue:' .. job.id .. ':' .. job.run .. ':' .. place end

local function admit(key)
  local id = redis.call('ZRANGE', api_key(key, 'ready'), 0, 0)[1]
  if not id or not may_offer(key) or not has_room(key) then return end
  make_due(enqueue_task(read_job(id), goes_first(key) and 'front' or 'back'))
  redis.call('ZREM', api_key(key, 'ready'), id)
  redis.call('SADD', api_key(key, 'slots'), id)
  redis.call('SADD', api_key(key, 'offered'), id)
  redis.call('SADD', 'errand:offering', key)
  admit(key)
end

local function make_ready(job)
  redis.call('ZADD', api_key(job.key, 'ready'), 0, job.id)
  admit(job.key)
end

-- Lets a parked job go on, if this is what it waits for. One that waits in its slot looks for itself.
local function unblock(job, awaited)
  if job.status == 'waiting' and job.blocked_on == awaited and not job.owner and not job.outcome then
    set_status(job, 'queued')
    make_ready(job)
  end
end

local function end_offer(job)
  local offered = api_key(job.key, 'offered')
  if redis.call('SREM', offered, job.id) == 1 and redis.call('EXISTS', offered) == 0 then
    redis.call('SREM', 'errand:offering', job.key)
  end
end

-- Takes the job out of admission, wherever it is. The caller admits the next one.
local function withdraw(job)
  redis.call('ZREM', api_key(job.key, 'ready'), job.id)
  redis.call('SREM', api_key(job.key, 'slots'), job.id)
  end_offer(job)
end
