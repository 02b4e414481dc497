// Starts the page. page.go joins this module and all that it imports into one script.

import { connectControls } from './controls.js';
import { inflate, readProfile } from './data.js';
import { byId } from './dom.js';
import { Viewer } from './viewer.js';

try {
  const viewer = new Viewer(readProfile(await inflate(byId('data').textContent ?? '')));
  connectControls(viewer);
} catch (error) {
  byId('notice').textContent = `This profile cannot be shown: ${error}`;
  throw error;
}
