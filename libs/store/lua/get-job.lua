--[[
  args     job
  answers  found view | missing
]]
--- @include view
if redis.call('EXISTS', job_key(args.job)) == 0 then return reply('missing') end
return reply('found', job_view(args.job))
