-- Greets each player. Only protocol 2 has chat, so others see nothing.

---@param e {name: string}
imperium.on("login", function(e)
    imperium.say("Welcome, " .. e.name .. ". Play fair, and have fun.", e.name)
end)
