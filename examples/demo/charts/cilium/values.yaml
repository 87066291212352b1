routingMode: tunnel
