import { ConfigError, type Settings } from '#config';

const CONTAINER = 'run it in a container, with docker compose up in a clone of errand';
const WORKS_HERE =
  'These work here as they are: errand, errand --ui, --api and -acp, and the commands that call a service.';

/** Refuses to start a service where it cannot run, before anything is installed or written. */
export function requireServicePlatform(
  sandbox: Settings['sandbox'],
  platform = process.platform,
): void {
  if (platform === 'win32') {
    throw new ConfigError(
      `The service needs Linux. Run wsl --install, then install Node and errand inside WSL and start it there. Or ${CONTAINER}.\n${WORKS_HERE}`,
    );
  }
  if (platform !== 'linux' && sandbox !== 'none') {
    throw new ConfigError(
      `The service's sandbox needs Linux. Start errand in a Linux virtual machine, such as Lima's, or ${CONTAINER}. ERRAND_SANDBOX=none runs commands here, unconfined and with all of your rights.\n${WORKS_HERE}`,
    );
  }
}
