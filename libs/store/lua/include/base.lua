--[[
  Goes before every script. ARGV[1] is a JSON object of small control values. Anything that holds
  callers' or models' text comes after it and is never decoded, because cjson does not keep JSON whole.
  A script answers { what is due at once, verdict, values... }.
]]
local FORMAT = 1
-- How long the writer has to act on what it made due, before a sweeper does.
local HEAD_START_MS = 2000

local stored_format = tonumber(redis.call('GET', 'errand:format'))
if stored_format and stored_format > FORMAT then
  return { {}, 'newer_format', stored_format, FORMAT }
end

local args = cjson.decode(ARGV[1])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local due_at_once = {}

local function job_key(job) return 'errand:job:' .. job end
local function log_key(job) return 'errand:log:' .. job end
local function actions_key(job) return 'errand:actions:' .. job end
local function children_key(job) return 'errand:children:' .. job end
local function session_key(session, part) return 'errand:session:' .. session .. (part and ':' .. part or '') end
local function api_key(name, part) return 'errand:key:' .. name .. ':' .. part end

local function reply(...) return { due_at_once, ... } end

local function mark_format()
  if not stored_format then redis.call('SET', 'errand:format', FORMAT) end
end

local function read_hash(key)
  local flat = redis.call('HGETALL', key)
  if #flat == 0 then return nil end
  local fields = {}
  for i = 1, #flat, 2 do fields[flat[i]] = flat[i + 1] end
  return fields
end

-- The small fields of a job's record, or nil.
local function read_job(id)
  local names = { 'key', 'session', 'status', 'run', 'attempt', 'owner', 'worker', 'appended', 'started_at',
    'cancel', 'outcome', 'strikes', 'blocked_on', 'parent', 'webhook' }
  local values = redis.call('HMGET', job_key(id), unpack(names))
  if not values[1] then return nil end
  local job = { id = id }
  for i, name in ipairs(names) do job[name] = values[i] or nil end
  return job
end

local function has_ended(status)
  return status == 'completed' or status == 'failed' or status == 'cancelled'
end

-- The fence: the job, if the claim that the script names is the current one.
local function held_job()
  local job = read_job(args.job)
  if job and job.owner == args.owner and not has_ended(job.status) then return job end
end

local function schedule(task, at) redis.call('ZADD', 'errand:due', at, task) end
local function unschedule(task) redis.call('ZREM', 'errand:due', task) end
local function make_due(task)
  schedule(task, now + HEAD_START_MS)
  due_at_once[#due_at_once + 1] = task
end
