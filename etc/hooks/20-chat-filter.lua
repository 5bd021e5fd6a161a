-- Stars out rude words, and bans an address for a while when it keeps using them.

local RUDE = { noob = true, loser = true } ---@type table<string, boolean>
local STRIKES = 3
local BAN_SECONDS = 600

local strikes = {} ---@type table<string, integer>

---@param e {name: string, address: string, text: string, deny: string?}
imperium.on("chat", function(e)
    local clean = e.text:gsub("%a+", function(word)
        return RUDE[word:lower()] and ("*"):rep(#word)
    end)
    if clean == e.text then
        return
    end

    e.text = clean
    strikes[e.address] = (strikes[e.address] or 0) + 1
    if strikes[e.address] >= STRIKES then
        strikes[e.address] = nil
        e.deny = "mind your language"
        -- Behind a tunnel with no PROXY header everybody has its address: use imperium.kick there.
        imperium.ban(e.address, BAN_SECONDS, "rude chat from " .. e.name)
    end
end)

-- Forgive and forget, which also keeps the table small.
imperium.every(3600, function()
    strikes = {}
end)
