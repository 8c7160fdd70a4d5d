import { expect, test } from '@jest/globals';
import { chooseApprovals } from './chat.controller.js';

test("the marked tools ask, unless the agent's file says otherwise", () => {
  const approvals = { write_file: 'allow', 'git_*': 'deny' };
  expect(chooseApprovals({ approvals, yolo: false })).toEqual({
    edit_file: 'ask',
    move_file: 'ask',
    delete_file: 'ask',
    unzip: 'ask',
    save_attachment: 'ask',
  });
  expect(chooseApprovals({ approvals, yolo: true })).toEqual({});
});
