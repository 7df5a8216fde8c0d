import t from 'tap';
import { isService } from '#lib/config/services.js';
import { parseOrigin } from '#lib/http/target.js';

const models = (hosts) => hosts.filter((host) => isService(['@models'], parseOrigin(true, host)));

t.test('@models covers each region of a cloud, and none of its customers', async (t) => {
  const covered = `openrouter.ai bedrock-runtime.us-east-1.amazonaws.com bedrock.ap-southeast-2.amazonaws.com
    bedrock-runtime-fips.us-gov-west-1.amazonaws.com bedrock-mantle.eu-west-1.api.aws aiplatform.googleapis.com
    europe-west12-aiplatform.googleapis.com us-central1-aiplatform.googleapis.com
    my-team-1.openai.azure.com`.split(/\s+/);
  t.strictSame(models(covered), covered);
  const others = `bedrock-runtime.s3.amazonaws.com bedrock-runtime.s3-us-west-2.amazonaws.com
    bedrock.s3-website-us-east-1.amazonaws.com bedrock-runtime.s3.us-east-1.amazonaws.com
    bedrock-runtime.REGION.amazonaws.com a.bedrock-runtime.us-east-1.amazonaws.com storage.googleapis.com
    us-central1-aiplatform.storage.googleapis.com a.us-central1-aiplatform.googleapis.com
    us-central1-aiplatform.googleapis.com.a.test`.split(/\s+/);
  t.strictSame(models(others), []);
});
