--[[
  Reads a key's sessions, newest first.
  args     key, count, after? (a session's id or name)
  replies  found { sessions }
]]
--- @include session
local before = args.after and '(' .. (find_session(args.key, args.after) or args.after) or '+'
local views = {}
for i, id in ipairs(redis.call('ZREVRANGEBYLEX', keys.sessions(args.key), before, '-', 'LIMIT', 0, args.count)) do
  views[i] = session_view(id)
end
return reply('found', { sessions = views })
