// This runs before any schema is made. zod would try `eval`, which the page's policy forbids.
import { config } from 'zod/v4/core';

config({ jitless: true });
