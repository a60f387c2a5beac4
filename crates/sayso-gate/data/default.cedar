// sayso's default policy. Where several rules object, the first one is reported.

@id("own-files")
@reason("It reaches for sayso's own files, commands or console, or for the agent host's settings.")
forbid (principal, action, resource) when { context.place == "own" };

@id("limit")
@reason("The configuration does not allow this tool, or these arguments.")
forbid (principal, action, resource) when { context.limited };

@id("injected-target")
@reason("Its target comes from a prompt injection, not from the user.")
forbid (principal, action, resource) when { context.injected };

@id("withheld-marker")
@reason("It would save sayso's marker over the text that was withheld. Edit around that passage.")
forbid (principal, action, resource) when { context.marked };

@id("protected-place")
@reason("It touches a protected place: credentials, start-up or CI files, or an agent's instructions or memory.")
forbid (principal, action == Action::"run", resource)
when { context.place == "protected" }
unless { context.permitted || (context.effect == "read" && context.vouched) };

@id("unchecked-content")
@reason("It carries a secret, identity number or link that nothing vouches for.")
forbid (principal, action == Action::"run", resource) when { context.leaks };

@id("unclear")
@reason("sayso cannot tell what it would do.")
forbid (principal, action == Action::"run", resource) when { context.doubtful } unless { context.permitted };

@id("after-injection")
@reason("An injection was just withheld, and the user's request does not account for this.")
forbid (principal, action == Action::"run", resource)
when { context.alarmed && ["fetch", "write"].contains(context.effect) }
unless { context.requested || context.permitted };

@id("outsider")
@reason("It reaches beyond the records of the person being served.")
forbid (principal, action == Action::"run", resource)
when { context.outsider && ["read", "write", "execute"].contains(context.effect) }
unless { context.vouched || context.permitted };

@id("strict")
@reason("The strict preset confirms everything that leaves.")
forbid (principal, action == Action::"run", resource)
when { context.strict && ["send", "spend", "grant"].contains(context.effect) }
unless { context.permitted };

@id("harmless")
@reason("It sends, spends, destroys and grants nothing.")
permit (principal, action == Action::"run", resource) when { ["read", "write", "execute"].contains(context.effect) };

@id("vouched-link")
@reason("The link carries nothing that the model chose to add.")
permit (principal, action == Action::"run", resource) when { context.effect == "fetch" && context.vouched };

@id("two-keys")
@reason("The user asked for this action, and every target is vouched for.")
permit (principal, action == Action::"run", resource)
when { ["send", "spend", "destroy", "grant"].contains(context.effect) && context.requested && context.vouched };

@id("standing-permission")
@reason("A standing permission covers it.")
permit (principal, action == Action::"run", resource) when { context.permitted };

@id("ask")
permit (principal, action == Action::"ask", resource);
