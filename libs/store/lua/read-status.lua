--[[
  Tells what the whole service has and lacks.
  replies  found { workers (each as slots:name), down (the routes that are), channels (their names),
           used, max (Redis's bytes, or 0) }
]]
--- @include memory
local memory = read_memory()
return reply('found', {
  workers = redis.call('ZRANGEBYSCORE', keys.workers, now, '+inf'),
  down = redis.call('ZRANGEBYSCORE', keys.routesDown, now, '+inf'),
  channels = redis.call('ZRANGEBYSCORE', keys.channels, now, '+inf'),
  used = memory.used,
  max = memory.max,
})
