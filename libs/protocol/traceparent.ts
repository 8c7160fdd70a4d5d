/** W3C Trace Context. Ids of all zeros are invalid, and only a later version may add fields. */
const TRACEPARENT =
  /^(?!ff|00.{53}.)[\da-f]{2}-((?!0{32})[\da-f]{32}-(?!0{16})[\da-f]{16}-[\da-f]{2})(?:-|$)/;

/** Gives it in the form of version 00. By the standard, a malformed one is ignored and not refused. */
export function parseTraceparent(text: string | undefined): string | undefined {
  const fields = TRACEPARENT.exec(text?.trim() ?? '')?.[1];
  return fields && `00-${fields}`;
}
