--[[
  Answers an action, or lets it expire. The first settlement wins.
  args     job, action, standing? { tool, answer }
  ARGV     2: the action.resolved entry
  answers  settled view | closed
]]
--- @include admission
--- @include log
--- @include status
--- @include view
unschedule('lapse:' .. args.job .. ':' .. args.action)
local job = read_job(args.job)
if not job or job.outcome or job.cancel or redis.call('HDEL', actions_key(job.id), args.action) == 0 then
  return reply('closed')
end

if args.standing then
  redis.call('HSET', session_key(job.session), 'standing:' .. args.standing.tool, args.standing.answer)
end
append_entries(job.id, { ARGV[2] })
unblock(job, args.action)
return reply('settled', job_view(job.id))
