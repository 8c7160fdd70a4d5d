--[[
  A key's sessions, newest first.
  args     key, count, after? (a session's id or name)
  answers  found { view... }
]]
--- @include session
local before = args.after and '(' .. (find_session(args.key, args.after) or args.after) or '+'
local views = {}
for i, id in ipairs(redis.call('ZREVRANGEBYLEX', api_key(args.key, 'sessions'), before, '-', 'LIMIT', 0, args.count)) do
  views[i] = session_view(id)
end
return reply('found', views)
