--[[
  Adds a batch of entries for the job's owner. Batches are numbered, so one that is sent again is skipped,
  and one that comes before its turn is `early`.
  args     job, owner, number, advanced (the batch has a reply or a tool's result), spent,
           actions [{ id, wait_ms, place (among the entries, from 1) }], bytes (of the entries),
           stashed (bytes of their images on disk), is_stopping (so the batch may not be held),
           delivered? (with a completion: the messages that it answers. A further one keeps it from being fixed),
           labels (of the models that the batch moves the job to)
  ARGV     2: progress or '', 3: the outcome to fix or '', then the JSON of each action, then the entries
  writes   job, log, actions, labels, usage, session, hooks, charged, the logs of the job's ancestors, all that
           ask-room.lua does; tasks lapse and hook
  replies  stored { cancel?, outcome?, messages? (their event ids) } | held { to_blame } | early | fenced
]]
--- @include actions
--- @include hold
--- @include messages
--- @include labels
--- @include usage
-- Redis's memory is read for a claim's first batch, and then each time that the job has grown by this.
local CHECK_EVERY_BYTES = 16384

local job = owned_job()
if not job then return reply('fenced') end
if args.number > job.appended + 1 then return reply('early') end
local messages = redis.call('HGET', keys.job(job.id), 'messages') or nil

if args.number == job.appended + 1 then
  local needs_check = args.number == 1 or (job.charged or 0) % CHECK_EVERY_BYTES + args.bytes >= CHECK_EVERY_BYTES
  local held = needs_check and not args.is_stopping and hold(job, args.bytes)
  if held then return held end

  if args.stashed > 0 then redis.call('HINCRBY', keys.job(job.id), 'stashed', args.stashed) end
  redis.call('HSET', keys.job(job.id), 'appended', args.number)
  if ARGV[2] ~= '' then redis.call('HSET', keys.job(job.id), 'progress', ARGV[2]) end
  local has_unread = args.delivered and count_messages(messages) > args.delivered
  if ARGV[3] ~= '' and not job.outcome and not has_unread then
    job.outcome = ARGV[3]
    redis.call('HSET', keys.job(job.id), 'outcome', job.outcome)
  end
  if args.advanced then redis.call('HDEL', keys.job(job.id), 'strikes', 'outage') end
  add_usage(job.key, job.session, args.spent)
  if args.labels[1] then add_labels(job, args.labels) end
  for i, action in ipairs(args.actions) do
    local event = redis.call('LLEN', keys.log(job.id)) + action.place
    if not job.cancel then open_action(job, action, event, ARGV[3 + i]) end
    queue_webhook(job, event)
  end
  local entries = {}
  for i = 4 + #args.actions, #ARGV do entries[#entries + 1] = ARGV[i] end
  append_entries(job, entries)
end
return reply('stored', { cancel = job.cancel, outcome = job.outcome, messages = messages })
