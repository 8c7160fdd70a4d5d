import { File as FileIcon, Paperclip, X } from 'lucide-preact';
import type { VNode } from 'preact';
import { useRef } from 'preact/hooks';
import type { InputFile } from '#protocol';
import { toDataUrl } from '../lib/data-url.js';
import { formatBytes } from '../lib/format.js';
import { Button, IconButton } from '../ui/index.js';
import { t } from './texts.js';

/** The files go as they are, byte for byte. */
export async function encodeFile(file: File): Promise<InputFile> {
  const content = (await toDataUrl(file)).split(';base64,')[1] ?? '';
  return { path: file.name, content, encoding: 'base64' };
}

export function FilePicker({
  files,
  onFiles,
}: {
  files: File[];
  onFiles: (files: File[]) => void;
}): VNode {
  const input = useRef<HTMLInputElement>(null);
  function add(chosen: FileList | null | undefined): void {
    const byName = new Map([...files, ...(chosen ?? [])].map((file) => [file.name, file]));
    onFiles([...byName.values()]);
  }
  return (
    <div
      class="file-picker stack"
      onDragOver={(event) => event.preventDefault()}
      onDrop={(event) => {
        event.preventDefault();
        add(event.dataTransfer?.files);
      }}
    >
      {files.map((file) => (
        <div key={file.name} class="row">
          <FileIcon class="muted" aria-hidden />
          <span class="grow truncate">{file.name}</span>
          <span class="muted small-text">{formatBytes(file.size)}</span>
          <IconButton
            small
            icon={X}
            label={t.form.removeFile(file.name)}
            onClick={() => onFiles(files.filter((other) => other !== file))}
          />
        </div>
      ))}
      <div class="row">
        <Button icon={Paperclip} onClick={() => input.current?.click()}>
          {t.form.addFiles}
        </Button>
        <span class="muted small-text">{t.form.filesHint}</span>
      </div>
      <input
        ref={input}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget }) => {
          add(currentTarget.files);
          currentTarget.value = '';
        }}
      />
    </div>
  );
}
