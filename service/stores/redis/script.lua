-- The Redis store's one script: if some checks hold, it runs some commands, adds a change's
-- increments and logs that change. It touches only the keys that it is given. Its flags make a Redis
-- that is out of memory refuse a write up front, so none stops half-way.
--
-- KEYS: `meta`, then all others that it may need. They share a prefix.
-- ARGV: JSON of the call, which `connection.py` makes, and then the values that are not text.
-- Returns the commands' replies, or nothing if a check failed.

local call, key = cjson.decode(ARGV[1]), {}
for _, name in ipairs(KEYS) do key[string.sub(name, #KEYS[1] - #'meta' + 1)] = name end

local format, number, previous, unfinished =
  unpack(redis.call('HMGET', key.meta, 'format', 'number', 'token', 'unfinished'))
if format and tonumber(format) ~= call.format then return redis.error_reply('FORMAT ' .. format) end
if not call.has_lease and (unfinished or redis.call('EXISTS', key.filling) == 1) then
  return redis.error_reply('FILLING now')
end
if call.holds_data and not number then return redis.error_reply('EMPTIED since') end

-- A word that is a list stands for the value at that place in ARGV.
local function run(words)
  words[2] = key[words[2]]
  for place = 3, #words do
    if type(words[place]) == 'table' then words[place] = ARGV[words[place][1]] end
  end
  return redis.call(unpack(words))
end

for _, check in ipairs(call.checks) do
  local expected = table.remove(check)
  if type(expected) == 'table' then expected = ARGV[expected[1]] end
  if (run(check) or '') ~= expected then return nil end
end

-- So that a backup can read each reader as they were at its start, note what a state was, and how
-- many batches have come. If the backup is killed, the notes lapse.
if call.change and redis.call('EXISTS', key.backup) == 1 then
  for _, command in ipairs(call.commands) do
    local verb, name = command[1], command[2]
    if verb == 'SET' then redis.call('HSETNX', key.aside, name, run({'GET', name}) or '') end
    if verb == 'RPUSH' then redis.call('HINCRBY', key.aside, name, 1) end
  end
  redis.call('EXPIRE', key.aside, 3600)
end

local replies = {}
for place, command in ipairs(call.commands) do replies[place] = run(command) end

for _, bucket in ipairs(call.increments or {}) do
  local counters = key[string.format('counters:%s:%d', bucket[1], bucket[2])]
  for _, row in ipairs(bucket[3]) do
    redis.call('HINCRBY', counters, #row[1] .. ' ' .. row[1] .. row[2], row[3])
  end
end

if call.change then
  number = string.format('%d', (number or 0) + 1)
  redis.call('HSET', key.meta, 'format', call.format, 'number', number, 'token', call.token)
  redis.call('XADD', key.changes, number .. '-0',
    'token', call.token, 'previous', previous or '', 'at', call.at, 'payload', ARGV[call.change[1]])
end
return replies
