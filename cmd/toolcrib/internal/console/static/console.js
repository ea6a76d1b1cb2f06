// The pages work without this. It adds the sign-in link, the live inbox, local times and shortcuts.
'use strict';

const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];

function signIn(form) {
  const code = location.hash.slice(1);
  if (code && location.pathname.endsWith('/sign-in')) {
    history.replaceState(null, '', location.pathname);
    form.elements.code.value = code;
    form.submit();
  } else if (!one('[role=alert]')) {
    // A link from another site comes without the cookie, but a request from here has it.
    fetch('/console/inbox').then((response) => response.ok && location.replace(form.elements.next.value));
  }
}

const timeStyles = {
  full: { month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit', second: '2-digit', hourCycle: 'h23' },
  minute: { month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit', hourCycle: 'h23' },
  clock: { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' },
  day: { month: 'short', day: 'numeric' },
};

function localizeTimes() {
  for (const time of all('time')) {
    const date = new Date(time.dateTime);
    const style = timeStyles[time.dataset.style];
    time.title = date.toLocaleString();
    if (style) time.textContent = date.toLocaleString(undefined, style);
  }
  for (const column of all('[data-start]')) {
    column.firstElementChild.prepend(new Date(column.dataset.start * 1000).toLocaleString(undefined, timeStyles.minute), ': ');
  }
}

const title = document.title;

// showInbox keeps every row in its place, so that nothing moves under the pointer.
function showInbox(fresh) {
  const waiting = fresh.dataset.waiting;
  one('#waiting').textContent = waiting;
  document.title = waiting ? `(${waiting}) ${title}` : title;
  if (one('#idle') && waiting) location.assign('/console/approvals');
  const inbox = one('#inbox');
  if (!inbox) return;
  const rows = new Map([...fresh.children].map((row) => [row.id, row]));
  for (const row of inbox.children) {
    const now = rows.get(row.id);
    rows.delete(row.id);
    row.classList.toggle('gone', !now);
    if (now) row.querySelector('time').textContent = now.querySelector('time').textContent;
  }
  inbox.append(...rows.values());
  if (one('#ended') && fresh.dataset.ended) {
    one('#ended').hidden = false;
    for (const button of all('.decide button')) button.disabled = true;
  }
}

async function poll() {
  try {
    const query = new URLSearchParams(one('#inbox') ? location.search : ''); // the list's filter and cursor
    query.set('shown', one('#ended')?.dataset.approval ?? '');
    const response = await fetch('/console/inbox?' + query);
    if (response.status === 401 && !one('details[open] form')) return location.assign(location.href.split('#')[0]);
    one('#offline').hidden = response.ok;
    if (response.ok) showInbox(new DOMParser().parseFromString(await response.text(), 'text/html').querySelector('ul'));
  } catch {
    one('#offline').hidden = false;
  }
  setTimeout(poll, document.hidden ? 10000 : 2000);
}

function moveRow(by) {
  const rows = all('[data-row]');
  const at = rows.indexOf(document.activeElement);
  const from = at >= 0 ? at : rows.findIndex((row) => row.hasAttribute('aria-current'));
  const next = rows[from + by];
  next?.focus();
  if (next?.closest('#inbox')) next.click();
}

let going = false;

// No single key decides anything: it moves the focus to where Enter does.
function shortcut(event) {
  if (event.key === 'Escape') document.activeElement.blur();
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest('input, textarea, select')) return;
  const key = CSS.escape(event.key);
  const target = one(going ? `[data-go="${key}"]` : `[data-key="${key}"]`);
  const went = going;
  going = event.key === 'g';
  if (target && went) target.click();
  else if (target?.matches('details')) {
    target.open = true;
    target.querySelector('textarea, select, input:not([type=hidden])')?.focus();
  } else if (target) {
    for (const panel of all('.decide > details')) panel.open = false;
    target.focus();
  } else if (event.key === 'j' || event.key === 'k') moveRow(event.key === 'j' ? 1 : -1);
  else if (event.key === '?') one('#keys').togglePopover();
  else return;
  event.preventDefault();
}

// The second click of a double click must not approve the call that comes next.
function guardDecisions() {
  const buttons = one('#decided') ? all('.decide button') : [];
  for (const button of buttons) button.disabled = true;
  setTimeout(() => buttons.forEach((button) => (button.disabled = false)), 600);
}

if (one('#sign-in')) {
  signIn(one('#sign-in'));
  addEventListener('hashchange', () => signIn(one('#sign-in')));
} else if (one('#waiting')) {
  localizeTimes();
  guardDecisions();
  addEventListener('keydown', shortcut);
  for (const select of all('.filters select')) select.addEventListener('change', () => select.form.requestSubmit());
  setTimeout(poll, 2000);
}
