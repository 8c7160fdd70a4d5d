sandbox:
  read_only: [/opt/playwright-mcp, /etc/fonts]

mcp:
  web:
    # Chromium's own sandbox cannot start inside errand's. Without --proxy-server, Chromium goes
    # round the proxy for a listed loopback address, and finds nothing there.
    command: sh
    args:
      - -c
      - >-
        exec /opt/playwright-mcp/node_modules/.bin/playwright-mcp
        --headless --isolated --no-sandbox
        --executable-path=/usr/lib/chromium/chromium
        --proxy-server="$http_proxy"
    sandbox: true
    scope: job
    approval: allow
