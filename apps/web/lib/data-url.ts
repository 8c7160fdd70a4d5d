/** Unlike a blob URL, a data URL does not have errand's origin, so an SVG in it cannot act as errand. */
export function toDataUrl(blob: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.addEventListener('loadend', () =>
      typeof reader.result === 'string' ? resolve(reader.result) : reject(reader.error),
    );
    reader.readAsDataURL(blob);
  });
}
