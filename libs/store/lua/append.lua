--[[
  Adds a batch of entries for the holder. Batches are numbered, so one that is sent again is skipped.
  args     job, owner, number, advanced (a reply or a real result is among them), spent,
           actions [{ id, wait_ms, place (among the entries, from 1) }]
  ARGV     2: progress or '', 3: the outcome to fix or '', then the JSON of each action, then the entries
  answers  stored cancel outcome | fenced
]]
--- @include hooks
--- @include log
--- @include usage
local job = held_job()
if not job or args.number > job.appended + 1 then return reply('fenced') end

if args.number == job.appended + 1 then
  redis.call('HSET', job_key(job.id), 'appended', args.number)
  if ARGV[2] ~= '' then redis.call('HSET', job_key(job.id), 'progress', ARGV[2]) end
  if ARGV[3] ~= '' and not job.outcome then
    job.outcome = ARGV[3]
    redis.call('HSET', job_key(job.id), 'outcome', job.outcome)
  end
  if args.advanced and job.strikes then redis.call('HDEL', job_key(job.id), 'strikes') end
  add_usage(job.key, args.spent)
  for i, action in ipairs(args.actions) do
    -- The number keeps the actions in the order of their calls.
    local order = string.format('%09d%03d', redis.call('LLEN', log_key(job.id)), i)
    redis.call('HSET', actions_key(job.id), action.id, order .. ARGV[3 + i])
    schedule('lapse:' .. job.id .. ':' .. action.id, now + action.wait_ms)
    notify(job, redis.call('LLEN', log_key(job.id)) + action.place)
  end
  local entries = {}
  for i = 4 + #args.actions, #ARGV do entries[#entries + 1] = ARGV[i] end
  append_entries(job.id, entries)
end
return reply('stored', job.cancel or false, job.outcome or false)
