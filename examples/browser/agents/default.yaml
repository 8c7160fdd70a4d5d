# The hosts that the browser may reach.
network: ['127.0.0.1:8000']
