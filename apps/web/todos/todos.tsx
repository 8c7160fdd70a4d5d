import './todos.css';
import { ListTodo, Plus, X } from 'lucide-preact';
import type { VNode } from 'preact';
import { useMemo, useRef, useState } from 'preact/hooks';
import { randomId } from '#base';
import { clientFor, me, mayChange } from '../lib/auth.js';
import { useLoad } from '../lib/load.js';
import { useRefreshOnJobs } from '../lib/refresh.js';
import { Button, Checkbox, Empty, IconButton, Loaded, toastError } from '../ui/index.js';
import { t } from './texts.js';
import { changeTodos, readTodos, type Todo, TODO_FILE } from './todo-file.js';

type Change = (todos: Todo[]) => Todo[];

export function Todos({ session, owner = me().name }: { session: string; owner?: string }): VNode {
  const workspace = useMemo(() => ({ client: clientFor(owner), session }), [owner, session]);
  const saved = useLoad((signal) => readTodos(workspace, signal), [workspace]);
  useRefreshOnJobs(saved, (job) => job.session === session);
  const [draft, setDraft] = useState('');
  // Changes show at once, and are saved one after another. A new reading of the file replaces them.
  const [shown, setShown] = useState<{ after: Todo[] | undefined; todos: Todo[] }>();
  const todos = shown && shown.after === saved.value ? shown.todos : (saved.value ?? []);
  const saving = useRef<Promise<unknown>>(Promise.resolve());

  function apply(change: Change): void {
    setShown({ after: saved.value, todos: change(todos) });
    const mine: Promise<unknown> = saving.current
      .then(() => changeTodos(workspace, change))
      .catch(toastError)
      .then(() => saving.current === mine && saved.reload());
    saving.current = mine;
  }

  function add(event: Event): void {
    event.preventDefault();
    const todo = { id: randomId(12), content: draft.trim(), done: false };
    if (todo.content) apply((all) => [...all, todo]);
    setDraft('');
  }

  const isWritable = mayChange(owner);
  const row = ({ id, content, done }: Todo): VNode => (
    <li key={id}>
      <Checkbox
        label={content}
        checked={done}
        disabled={!isWritable}
        onValue={(checked) =>
          apply((all) => all.map((todo) => (todo.id === id ? { ...todo, done: checked } : todo)))
        }
      />
      {isWritable && (
        <IconButton
          small
          icon={X}
          label={t.remove(content)}
          onClick={() => apply((all) => all.filter((todo) => todo.id !== id))}
        />
      )}
    </li>
  );

  return (
    <div class="todos stack">
      <Loaded from={saved}>
        {() => (
          <>
            {isWritable && (
              <form class="row" onSubmit={add}>
                <input
                  class="grow"
                  aria-label={t.newTodo}
                  placeholder={t.newTodo}
                  value={draft}
                  onInput={(event) => setDraft(event.currentTarget.value)}
                />
                <Button type="submit" icon={Plus}>
                  {t.add}
                </Button>
              </form>
            )}
            {todos.length > 0 ? (
              <ul aria-label={t.todos}>{todos.map(row)}</ul>
            ) : (
              <Empty icon={ListTodo} title={t.empty} />
            )}
            <p class="muted small-text">{t.place(TODO_FILE)}</p>
          </>
        )}
      </Loaded>
    </div>
  );
}
