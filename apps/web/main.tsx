import './styles/tokens.css';
import './styles/base.css';
import './ui/ui.css';
import { render } from 'preact';
import { startAuth } from './lib/auth.js';
import { applyPreferences } from './lib/preferences.js';
import { App } from './shell/app.js';

applyPreferences();
startAuth();
render(<App />, document.querySelector('#app') ?? document.body);
