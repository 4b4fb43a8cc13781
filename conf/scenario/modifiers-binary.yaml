base: modifiers
outcome: binary
