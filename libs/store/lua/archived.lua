--[[
  Notes that an ended job's log is in its file, and lets go of all else about it.
  args     job, events (how many), final_at (the byte offset of the last one)
  answers  done | gone
]]
-- Another machine can take a moment to see the new file.
local OVERLAP_SECONDS = 5

unschedule('archive:' .. args.job)
local job = read_job(args.job)
if not job then return reply('gone') end
-- A new hash is compact again, which one that has held a long value never is.
redis.call('DEL', job_key(job.id))
redis.call('HSET', job_key(job.id), 'key', job.key, 'session', job.session, 'status', job.status,
  'events', args.events, 'final_at', args.final_at)
redis.call('EXPIRE', log_key(job.id), OVERLAP_SECONDS)
return reply('done')
