--[[
  Ends the logins and links that came from one secret of a key.
  args     key, source
  writes   pass, passes, passSources
  replies  done
]]
for _, kind in ipairs({ 'login', 'link' }) do
  local passes = keys.passes(args.key, kind)
  for _, digest in ipairs(redis.call('ZRANGE', passes, 0, -1)) do
    if redis.call('HGET', keys.pass(kind, digest), 'source') == args.source then
      redis.call('DEL', keys.pass(kind, digest))
      redis.call('ZREM', passes, digest)
    end
  end
end
redis.call('HDEL', keys.passSources, args.source)
return reply('done')
