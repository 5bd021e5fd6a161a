-- Lets in only the players named here. "imperium-ctl allow NAME" adds one until the next reload.
-- Anybody with the password can claim a name: to be sure who is who, also require e.ticket.

local allowed = { ann = true, bob = true } ---@type table<string, boolean>

---@param e {name: string, ticket: boolean, deny: string?}
imperium.on("login", function(e)
    if not allowed[e.name] then
        e.deny = "this server is for members only"
    end
end)

---@param name string
imperium.command("allow", function(name)
    allowed[name] = true
    return name .. " may log in"
end, "Let one more player in")
