-- Reads articles and their encodings at one instant. `store.lua` has the keys.
--
-- ARGV: whether the caller knows the store to hold data, the encoder, then the ids.

local function call(command, key, ...)
  return redis.call(command, 'gateformer:' .. key, ...)
end

-- In either state, an absent article would be taken for a deleted one.
if call('EXISTS', 'filling') == 1 then return redis.error_reply('FILLING now') end
if ARGV[1] == '1' and call('HEXISTS', 'meta', 'number') == 0 then
  return redis.error_reply('EMPTIED since')
end

local found = {}
for i = 3, #ARGV do
  local id = ARGV[i]
  local text = call('HGET', 'texts', id)
  if text then
    found[#found + 1] = {id, call('HGET', 'articles', id), call('ZSCORE', 'stored', id),
      call('HGET', 'encodings:' .. ARGV[2], text) or ''}
  end
end
return found
