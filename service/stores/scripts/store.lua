-- The Redis store's writes, each atomic. It is loaded with a `#!lua` line before it, which makes
-- Redis refuse a write up front when it is out of memory, so none stops half-way.
--
-- ARGV: the operation's name, the time, a token for its change, its own arguments, and last
-- whether the caller knows the store to hold data.
-- Every key starts with `gateformer:`:
--   meta                 hash    format, number and token of the log's head, latest, clicks, pins,
--                                encoder
--   filling              string  the token of a fill in progress; see fill.lua
--   changes              stream  the change log; an entry's id is its number
--   articles, texts      hash    id → JSON, and id → hash of its text
--   stored               zset    id by the time it was stored
--   uses, unused         hash, set   text hash → articles that have it; hashes that may have none
--   encodings:ENCODER    hash    text hash → encoding; `encoders` is the set of ENCODERs
--   events, event_ids    stream, set
--   events:READER        list    the reader's entries in `events`
--   clicks:READER        zset    the history, by time; `readers` has READERs by last event
--   counts:BUCKET        hash    'i' or 'c', then the article id → impressions or clicks
--   buckets, touched     zset    BUCKETs by start, and by when they were last added to

local now, token = ARGV[2], ARGV[3]
local operations = {}

local function call(command, key, ...)
  return redis.call(command, 'gateformer:' .. key, ...)
end

if call('EXISTS', 'filling') == 1 then return redis.error_reply('FILLING now') end
if table.remove(ARGV) == '1' and call('HEXISTS', 'meta', 'number') == 0 then
  return redis.error_reply('EMPTIED since')
end

local function append(payload)
  local previous = call('HGET', 'meta', 'token') or ''
  local number = call('HINCRBY', 'meta', 'number', 1)
  call('HSET', 'meta', 'token', token)
  call('HSETNX', 'meta', 'format', 1)
  call('XADD', 'changes', string.format('%d-0', number),
    'token', token, 'previous', previous, 'at', now, 'payload', cjson.encode(payload))
end

local function release_text(id)
  local text = call('HGET', 'texts', id)
  if text and call('HINCRBY', 'uses', text, -1) == 0 then
    call('HDEL', 'uses', text)
    call('SADD', 'unused', text)
  end
end

local function remove_articles(ids)
  for _, id in ipairs(ids) do
    release_text(id)
    call('HDEL', 'texts', id)
    call('HDEL', 'articles', id)
    call('ZREM', 'stored', id)
  end
  if #ids > 0 then append({articles = ids}) end
  return #ids
end

-- Returns the reader whose event the stream entry was.
local function remove_event(entry)
  local event = cjson.decode(entry[2][4])
  if event[6] ~= cjson.null then call('SREM', 'event_ids', event[6]) end
  call('XDEL', 'events', entry[1])
  return event[2]
end

local function older(key, before, limit)
  return call('ZRANGE', key, '-inf', '(' .. before, 'BYSCORE', 'LIMIT', 0, limit)
end

-- The encoder, then each article's id, JSON, text hash and encoding.
function operations.put_articles()
  local encoder, ids = ARGV[4], {}
  call('SADD', 'encoders', encoder)
  for i = 5, #ARGV, 4 do
    local id, text = ARGV[i], ARGV[i + 2]
    call('HINCRBY', 'uses', text, 1)
    release_text(id)
    call('HSET', 'texts', id, text)
    call('HSET', 'articles', id, ARGV[i + 1])
    call('ZADD', 'stored', now, id)
    call('HSETNX', 'encodings:' .. encoder, text, ARGV[i + 3])
    ids[#ids + 1] = id
  end
  append({articles = ids})
  return #ids
end

function operations.delete_article()
  return call('HEXISTS', 'articles', ARGV[4]) == 1 and remove_articles({ARGV[4]}) or 0
end

-- The encoder, then each text hash and encoding.
function operations.put_encodings()
  call('SADD', 'encoders', ARGV[4])
  for i = 5, #ARGV, 2 do
    call('HSETNX', 'encodings:' .. ARGV[4], ARGV[i], ARGV[i + 1])
    if call('HEXISTS', 'uses', ARGV[i]) == 0 then call('SADD', 'unused', ARGV[i]) end
  end
end

function operations.adopt_encoder()
  local encoder, previous = ARGV[4], call('HGET', 'meta', 'encoder')
  if previous == encoder then return end
  for _, other in ipairs(previous and call('SMEMBERS', 'encoders') or {}) do
    if other ~= encoder and other ~= previous then
      call('UNLINK', 'encodings:' .. other)
      call('SREM', 'encoders', other)
    end
  end
  call('HSET', 'meta', 'encoder', encoder)
end

function operations.put_pins()
  call('HSET', 'meta', 'pins', ARGV[4])
  append({pins = true})
end

-- The bucket's length, the history's limit, then each event as a JSON array.
function operations.add_events()
  local length, limit = tonumber(ARGV[4]), tonumber(ARGV[5])
  local stored, latest, counts, buckets, readers = 0, -math.huge, {}, {}, {}
  for i = 6, #ARGV do
    local kind, reader, article, at, _, event_id = unpack(cjson.decode(ARGV[i]))
    if event_id == cjson.null or call('SADD', 'event_ids', event_id) == 1 then
      stored, latest = stored + 1, math.max(latest, at)
      call('RPUSH', 'events:' .. reader, call('XADD', 'events', '*', 'at', now, 'event', ARGV[i]))
      local bucket = math.floor(at / length) * length
      buckets[bucket] = buckets[bucket] or {}
      local count = buckets[bucket][article]
      if not count then
        count = {bucket, article, 0, 0}
        buckets[bucket][article], counts[#counts + 1] = count, count
      end
      if kind == 'click' then
        -- The number orders clicks of one instant, and keeps repeats of one article apart.
        local number = string.format('%016d', call('HINCRBY', 'meta', 'clicks', 1))
        call('ZADD', 'clicks:' .. reader, at, number .. article)
        count[4], readers[reader] = count[4] + 1, true
      else
        count[3], readers[reader] = count[3] + 1, readers[reader] or false
      end
    end
  end
  if stored == 0 then return 0 end

  for reader, clicked in pairs(readers) do
    if clicked then
      call('ZADD', 'readers', now, reader)
      call('ZREMRANGEBYRANK', 'clicks:' .. reader, 0, -limit - 1)
    else
      call('ZADD', 'readers', 'XX', now, reader)
    end
  end
  for _, count in ipairs(counts) do
    local key = string.format('counts:%d', count[1])
    if count[3] > 0 then call('HINCRBY', key, 'i' .. count[2], count[3]) end
    if count[4] > 0 then call('HINCRBY', key, 'c' .. count[2], count[4]) end
  end
  for bucket in pairs(buckets) do
    call('ZADD', 'buckets', bucket, string.format('%d', bucket))
    call('ZADD', 'touched', now, string.format('%d', bucket))
  end
  call('HSET', 'meta', 'latest', math.max(latest, tonumber(call('HGET', 'meta', 'latest')) or latest))
  append({counts = counts, latest = string.format('%.17g', latest)})
  return stored
end

function operations.delete_reader()
  local reader = ARGV[4]
  for _, id in ipairs(call('LRANGE', 'events:' .. reader, 0, -1)) do
    remove_event(call('XRANGE', 'events', id, id)[1])
  end
  call('ZREM', 'readers', reader)
  return call('DEL', 'events:' .. reader) + call('DEL', 'clicks:' .. reader)
end

-- The cut-offs for events, readers, articles and changes, then how many of each kind to remove.
-- Returns how many things went: call again until none does.
function operations.prune()
  local page = ARGV[8]
  local removed = remove_articles(older('stored', ARGV[6], page))
  for _, entry in ipairs(call('XRANGE', 'events', '-', '+', 'COUNT', page)) do
    if tonumber(entry[2][2]) >= tonumber(ARGV[4]) then break end
    call('LPOP', 'events:' .. remove_event(entry))
    removed = removed + 1
  end
  for _, bucket in ipairs(older('touched', ARGV[4], page)) do
    call('UNLINK', 'counts:' .. bucket)
    call('ZREM', 'buckets', bucket)
    removed = removed + call('ZREM', 'touched', bucket)
  end
  for _, reader in ipairs(older('readers', ARGV[5], page)) do
    call('DEL', 'clicks:' .. reader)
    removed = removed + call('ZREM', 'readers', reader)
  end
  for _, entry in ipairs(call('XRANGE', 'changes', '-', '+', 'COUNT', 50)) do
    if tonumber(entry[2][6]) >= tonumber(ARGV[7]) then break end
    removed = removed + call('XDEL', 'changes', entry[1])
  end
  local encoders = call('SMEMBERS', 'encoders')
  for _, text in ipairs(call('SPOP', 'unused', page)) do
    if call('HEXISTS', 'uses', text) == 0 then
      for _, encoder in ipairs(encoders) do call('HDEL', 'encodings:' .. encoder, text) end
    end
    removed = removed + 1
  end
  return removed
end

return operations[ARGV[1]]()
