"""Commands for trying the service out: a broker, a producer and a consumer."""
