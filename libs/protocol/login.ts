// How a browser signs in. This belongs to HTTP, and so is no part of `Errand`.
import { z } from 'zod';
import { Timestamp } from './names.js';

/** The header in which a page sends its `proof`, beside the cookie. */
export const LOGIN_HEADER = 'Errand-Login';

export const LoginRequest = z
  .strictObject({
    key: z.string().trim().optional().describe("A key's secret"),
    token: z.string().trim().optional().describe('From a link, which works once'),
  })
  .refine(({ key, token }) => key === undefined || token === undefined, {
    path: ['token'],
    message: 'does not go with key',
  });
export type LoginRequest = z.infer<typeof LoginRequest>;

export const Login = z
  .object({
    proof: z.string().describe(`Send it as the header ${LOGIN_HEADER}, together with the cookie`),
    expires_at: Timestamp,
  })
  .meta({ id: 'Login' });
export type Login = z.infer<typeof Login>;

export const LoginLink = z
  .object({
    url: z.string().describe('Opens the console, and signs in once'),
    token: z.string(),
    expires_at: Timestamp,
  })
  .meta({ id: 'LoginLink' });
export type LoginLink = z.infer<typeof LoginLink>;
