// Functions that run in a page, with an element as this. One that returns {refused} has changed nothing.
({
  // Says what lies over the middle of a part of the element, so that a click never lands on something else.
  checkClick() {
    const el = this.nodeType === Node.ELEMENT_NODE ? this : this.parentElement;
    if (el.matches(':disabled')) return {refused: 'is disabled'};
    const box = [...el.getClientRects()].find(r => r.width && r.height);
    const view = el.ownerDocument.defaultView;
    if (!box || el !== this) return;
    const x = (Math.max(box.left, 0) + Math.min(box.right, view.innerWidth)) / 2;
    const y = (Math.max(box.top, 0) + Math.min(box.bottom, view.innerHeight)) / 2;
    const top = el.getRootNode().elementFromPoint?.(x, y);
    if (!top || el.contains(top) || top.contains(el) || top === el.getRootNode().host || top.closest('label')?.control === el) return;
    if (el.querySelector('slot') && el.getRootNode().host?.contains(top)) return;
    return {refused: `is covered by a <${top.localName}> ("${(top.innerText ?? '').trim().slice(0, 80)}"). Deal with that first, or click a coordinate`};
  },

  checkUpload(count) {
    if (this.localName !== 'input' || this.type !== 'file') return {refused: 'is not a file input'};
    if (count > 1 && !this.multiple) return {refused: 'takes only one file'};
  },

  fill(value) {
    const el = this.control ?? this, text = String(value);
    const changed = () => ['input', 'change'].forEach(type => el.dispatchEvent(new Event(type, {bubbles: true, composed: true})));
    if (el.matches?.(':disabled') || el.readOnly) return {refused: 'is disabled or read-only'};
    if (el.localName === 'select') {
      const options = [...el.options].filter(o => !o.disabled), fold = s => s.trim().toLowerCase();
      const option = options.find(o => o.label === text) ?? options.find(o => o.value === text) ?? options.find(o => fold(o.label) === fold(text));
      if (!option) return {refused: `has no such option. It has: ${options.slice(0, 50).map(o => JSON.stringify(o.label)).join(', ')}`};
      option.selected = true;
      changed();
      return [...el.selectedOptions].map(o => o.label).join(', ');
    }
    if (['checkbox', 'radio'].includes(el.type) || el.ariaChecked) {
      const checked = () => el.ariaChecked ? el.ariaChecked === 'true' : el.checked;
      const want = {true: true, false: false, on: true, off: false, 1: true, 0: false}[text.toLowerCase()];
      if (typeof want !== 'boolean') return {refused: 'takes true or false'};
      if (el.type === 'radio' && !want && checked()) return {refused: 'is a radio button: choose another to clear it'};
      if (checked() !== want) el.click();
      return String(checked());
    }
    if (el.isContentEditable) {
      el.focus();
      el.ownerDocument.getSelection().selectAllChildren(el);
      el.ownerDocument.execCommand('insertText', false, text);
      return el.innerText;
    }
    if (!['input', 'textarea'].includes(el.localName) || ['file', 'button', 'submit', 'reset', 'image'].includes(el.type)) {
      return {refused: 'is not a field that takes a value'};
    }
    // Frameworks replace the element's own setter, and ignore a change that is made through it.
    const view = el.ownerDocument.defaultView, before = el.value;
    const {set} = Object.getOwnPropertyDescriptor((el.localName === 'input' ? view.HTMLInputElement : view.HTMLTextAreaElement).prototype, 'value');
    el.focus();
    set.call(el, text);
    if (el.value === '' && text.trim() !== '') {
      set.call(el, before);
      return {refused: `is a ${el.type} field, and does not take that value. Dates are written as 2027-01-31, times as 14:30`};
    }
    changed();
    return el.type === 'password' ? '•'.repeat(el.value.length) : el.value;
  },

  text(limit) {
    // innerText leaves out shadow trees, so only the elements without any are read by it.
    const hosts = new Set();
    const mark = root => root.querySelectorAll('*').forEach(el => {
      if (!el.shadowRoot && el.localName !== 'slot') return;
      for (let up = el; up && !hosts.has(up); up = up.parentNode) hosts.add(up);
      if (el.shadowRoot) mark(el.shadowRoot);
    });
    const read = node => {
      if (node.nodeType === Node.TEXT_NODE) return node.data.replace(/\s+/g, ' ');
      if (node.nodeType !== Node.ELEMENT_NODE) return '';
      const {display} = getComputedStyle(node);
      if (display === 'none') return '';
      const assigned = node.assignedNodes?.();
      const text = hosts.has(node) ? [...assigned?.length ? assigned : (node.shadowRoot ?? node).childNodes].map(read).join('') : node.innerText ?? '';
      return /^(inline|contents)/.test(display) ? text : `\n${text}\n`;
    };
    mark(this);
    const text = this.body ? read(this.body) : this.documentElement?.textContent ?? '';
    return text.replace(/\n\s*\n\s*\n/g, '\n\n').trim().slice(0, limit);
  },

  async show(limit) {
    const value = await this;
    let text;
    try {
      text = value instanceof Element ? value.outerHTML : typeof value === 'string' || value instanceof Error ? String(value) : JSON.stringify(value);
    } catch {}
    return (text ?? String(value)).slice(0, limit);
  },
})
