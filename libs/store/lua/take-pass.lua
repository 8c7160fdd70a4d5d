--[[
  Ends a login or a link. Of several callers, only one is given it.
  args     kind, digest
  writes   pass, passes
  replies  taken { key, seal, source } | missing
]]
local pass = read_hash(keys.pass(args.kind, args.digest))
if not pass then return reply('missing') end
redis.call('DEL', keys.pass(args.kind, args.digest))
redis.call('ZREM', keys.passes(pass.key, args.kind), args.digest)
return reply('taken', pass)
