stagecraft_layer(hashing OpenSSL::Crypto PkgConfig::xxhash Boost::headers)
