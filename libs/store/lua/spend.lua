--[[
  Counts, once, the cost of model calls that belong to no job.
  args     key, session, id (of this call), spent
  writes   spent, usage, session
  replies  done
]]
--- @include usage
local REPEAT_SECONDS = 600

if redis.call('SET', keys.spent(args.id), 1, 'NX', 'EX', REPEAT_SECONDS) then
  add_usage(args.key, args.session, args.spent)
end
return reply('done')
