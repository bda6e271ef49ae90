-- Exercises each part of the interpreter against expected values, and prints "ok".

local checks = {}

function checks.test_arithmetic()
  assert(7 // 2 == 3 and -7 // 2 == -4 and -7 % 3 == 2 and 7.5 // 2 == 3.0 and 2 ^ 10 == 1024)
  assert(1 << 62 >> 60 == 4 and 0xF0 ~ 0xFF == 0x0F and math.maxinteger + 1 == math.mininteger)
  assert(math.floor(-2.5) == -3 and math.ceil(2.1) == 3 and math.tointeger(8.0) == 8)
  assert(tonumber("0x1p4") == 16 and tonumber("z", 36) == 35 and tostring(1e15) == "1e+15")
  assert(math.abs(math.sin(1) ^ 2 + math.cos(1) ^ 2 - 1) < 1e-15)
end

function checks.test_tables()
  local composite, primes = {}, {}
  for n = 2, 20000 do
    if not composite[n] then
      primes[#primes + 1] = n
      for multiple = n * n, 20000, n do composite[multiple] = true end
    end
  end
  assert(#primes == 2262)
  table.sort(primes, function(a, b) return a > b end)
  assert(table.remove(primes, 1) == 19997 and table.concat(primes, ",", 2259) == "5,3,2")
  local named, total = {}, 0
  for n = 1, 1000 do named["key" .. n], named[n + 0.5] = n, n end
  for _, value in pairs(named) do total = total + value end
  assert(total == 1001000 and select("#", table.unpack(primes, 1, 40)) == 40)
end

function checks.test_strings()
  assert(("hello world"):gsub("(%w+) (%w+)", "%2 %1") == "world hello")
  assert(("f(a(b)c)d"):match("%b()") == "(a(b)c)" and ("abc"):rep(2, "-"):upper() == "ABC-ABC")
  assert(("%5.2f %q %x"):format(math.pi, "a\0", 255) == ' 3.14 "a\\0" ff')
  local a, b, c = string.unpack("<i3dz", string.pack("<i3dz", -2, 0.25, "end"))
  assert(a == -2 and b == 0.25 and c == "end")
  assert(utf8.len("\u{20AC}x") == 2 and utf8.codepoint(utf8.char(0x1F600)) == 0x1F600)
end

function checks.test_compiler()
  local source = "local n = ... ::again:: if n < 100 then n = n * 3 goto again end return n"
  assert(load(string.dump(load(source)), "dumped", "b")(2) == 162)
  assert(select(2, load("x = = 1")):find("unexpected symbol"))
end

function checks.test_errors()
  local closed = false
  local passed, message = pcall(function()
    local _ <close> = setmetatable({}, { __close = function() closed = true end })
    return ({}).missing.field
  end)
  assert(not passed and closed and message:find("field 'missing'"))
  assert(select(2, xpcall(error, debug.traceback, "oops")):find("stack traceback"))
end

function checks.test_coroutines()
  local total = 0
  for n in coroutine.wrap(function() for n = 1, 100 do pcall(coroutine.yield, n) end end) do
    total = total + n
  end
  assert(total == 5050)
end

function checks.test_metatables()
  local meta = { __add = function(a, b) return a.n + b end, __index = function(_, k) return k end }
  local object = setmetatable({ n = 4 }, meta)
  assert(object + 3 == 7 and object.other == "other" and rawget(object, "other") == nil)
end

function checks.test_collector()
  for _, mode in ipairs { "generational", "incremental" } do
    collectgarbage(mode)
    local weak, finalized = setmetatable({}, { __mode = "v" }), 0
    local meta = { __gc = function() finalized = finalized + 1 end }
    for n = 1, 5000 do weak[n] = setmetatable({}, meta) end
    collectgarbage()
    assert(next(weak) == nil and finalized == 5000)
  end
end

function checks.test_files()
  local file <close> = io.tmpfile()
  file:write(12, " ", 0.5, "\nrest"):seek("set")
  local a, b, _, rest = file:read("n", "n", "l", "a")
  assert(a == 12 and b == 0.5 and rest == "rest" and os.date("!%Y", 0) == "1970")
end

for _, check in pairs(checks) do check() end
print("ok")
