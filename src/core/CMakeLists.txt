stagecraft_layer(core stagecraft_hashing fmt::fmt Threads::Threads)
