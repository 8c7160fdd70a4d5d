// Wine 8 lacks the socket option TCP_KEEPALIVE, and fails every connection that asks for it.
process.binding('tcp_wrap').TCP.prototype.setKeepAlive = () => 0;
